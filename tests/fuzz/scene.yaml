# Documents that use what the examples leave out.
roles:
  - key: spare
    name: Spare
    permissions: [workflow.write]
    grants:
      - entity: sample
        actions: [read, create, update]
        reveal: [margin]
        rows: {search: de, any_of: [{field_filters: [{field: owner, op: eq, value: $me}, {field: units, op: gt, value: 1}]}]}
tools:
  - id: tool:spare
    job: Answer by HTTP
    input_schema: {type: object, properties: {id: {type: string}}}
    output_schema: {type: object}
    timeout: PT5S
    retries: 1
    http: {url: "https://tool.example/items", method: GET, headers: {X-Kind: spare}}
    secret: kept
  - {id: "tool:remote", job: Answer by MCP, input_schema: {type: object}, mcp: {url: "https://tool.example/mcp", tool: ask}}
agents:
  - {id: spare, description: Answers, max_attempts: 2, model: {base_url: "https://model.example/v1", name: any}}
dashboards:
  - key: samples
    name: Samples
    timezone: Pacific/Kiritimati
    shared_with: [spare]
    filters:
      - {name: stage, entity: sample, field: stage}
      - {name: due, entity: sample, field: due}
    tiles:
      - {id: units, title: Units, kind: number, entity: sample, measure: {op: sum, field: units}}
      - {id: seen, title: Seen, kind: line, entity: sample, measure: {op: avg, field: margin}, group_by: {field: seen, bucket: week}}
      - {id: due, title: Due, kind: bar, entity: sample, measure: {op: max, field: seen}, group_by: {field: due, bucket: month}}
      - id: tickets
        title: Tickets
        kind: table
        entity: sample
        measure: {op: count}
        group_by: {field: ticket}
        limit: 5
        filter: {field_filters: [{field: open, op: eq, value: true}]}
events:
  - id: paid
    senders: {roles: [admin]}
    secret: a-token-that-is-long-enough
    webhook: {verify: token, if: body.total > 0, key: body.order}
workflows:
  - id: workflow:note
    job: Write a note
    mcp: true
    input_schema: {type: object, properties: {topic: {type: string}}}
    steps: [{id: write, title: Write, do: Write it., submit: {type: object, properties: {note: {type: string}, tags: {type: array, items: {type: string}}}}}]
  - id: workflow:approve
    job: Ask for approval
    mcp: true
    steps:
      - id: ask
        title: Approve
        human:
          assignees: {starter: true, roles: [manager]}
          form: {type: object, properties: {comment: {type: string}, amount: {type: number}}}
          actions: [{id: approve, label: Approve}]
  - id: workflow:everything
    job: Take every kind of step and edge
    examples: [Take every step]
    mcp: true
    subject: {entity: sample, arity: single}
    discloses: [sample.margin]
    triggers:
      - {on: record_created, if: record.open}
      - {on: record_updated, fields: [units], if: record.units > 5}
    input_schema: {type: object, properties: {at: {type: string, format: date-time}, who: {type: string}}}
    definition:
      steps:
        - id: draft
          kind: ask
          timeout: PT1H
          max_rounds: 3
          config:
            name: ai
            input:
              do: Draft it.
              margin: {$kind: binding, values: [record, margin]}
              submit:
                type: object
                properties: {total: {type: number}, tags: {type: array, items: {type: string, pattern: "^\\w+$"}}}
        - id: sound
          kind: check
          config: {subject: draft, rules: [{says: It is positive, kind: expr, expr: "round(this.total, 2) > 0"}]}
        - id: decide
          kind: human
          if: size(steps.draft.tags) > 0
          config:
            assignees: {starter: true, people: [{$kind: binding, values: [input, who]}]}
            description: Decide *now*.
            show: {Tags: {$kind: binding, values: [steps, draft, tags, "*"], take: all}}
            form: {type: object, properties: {total: {type: number}}}
            prefill_from: draft
            due: P1D
            escalate_to: {roles: [director]}
            actions: [{id: go, label: Go}, {id: back, label: Back, skip_form: true}]
        - id: call
          kind: ask
          config: {name: "tool:worker", input: {total: {$kind: binding, values: [steps, draft, total]}}}
        - {id: pause, kind: wait, config: {until: {$kind: binding, values: [input, at]}}}
        - {id: stop, kind: end, join: any, config: {outcome: Stopped}}
      edges:
        - {from: draft, to: sound, kind: always}
        - {from: draft, to: stop, kind: timeout}
        - {from: sound, to: decide, kind: always}
        - {from: sound, to: draft, kind: failed}
        - {from: decide, to: draft, kind: action, action: back}
        - {from: decide, to: call, kind: otherwise}
        - {from: call, to: pause, kind: when, if: this.total > 1}
        - {from: call, to: stop, kind: error}
