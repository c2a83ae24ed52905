id: workflow:review-an-incident
label: Incident review
job: Write a blameless incident review or postmortem from logs and notes, with a timeline, the causes, and an owned action for each cause
examples:
  - Write the postmortem for last night's outage
  - What went wrong in this incident, and how do we stop it happening again?
  - Turn these alerts and chat logs into a retrospective on the downtime
mcp: true
input_schema:
  type: object
  required: [notes, owners]
  properties:
    notes: {type: string, title: Logs and notes, description: "Alerts, chat, log lines and notes, with their times.", minLength: 1}
    owners: {type: array, title: Owners, description: The people or teams who can take an action., minItems: 1, items: {type: string}}
steps:
  - id: split
    title: Split the notes
    run_tool: {tool_id: "tool:text.split", input: {text: {from: [input, notes]}, by: line}}

  - id: timeline
    title: Build the timeline
    do: >-
      List what happened, in order. Quote each event together with its time, and copy that time whole, as
      the notes write it; leave `time` out if they give none. State the impact only as far as the notes do.
      Put the lines that you do not cite under `left_out`, as ranges.
    given:
      lines: {from: [steps, split, parts]}
    submit:
      type: object
      required: [events, impact, left_out]
      properties:
        events:
          type: array
          minItems: 1
          items:
            type: object
            required: [lines, quote, kind]
            properties:
              lines: {type: array, items: {type: integer}, description: "Ids of the lines quoted, as numbers."}
              quote: {type: string, description: One unbroken passage.}
              time: {type: string}
              kind: {enum: [began, noticed, response, ended, other]}
        impact:
          type: array
          items:
            type: object
            required: [lines, quote, what]
            properties:
              lines: {type: array, items: {type: integer}}
              quote: {type: string}
              what: {type: string, minLength: 1}
              figure: {type: number, description: "The count or amount, if the quote has one in digits."}
        left_out:
          type: array
          items:
            type: object
            required: [first, last, why]
            properties: {first: {type: integer}, last: {type: integer}, why: {type: string}}
    checks:
      - says: Every line is cited or left out
        kind: expr
        each: [steps, split, parts]
        expr: >-
          this.left_out.exists(r, r.first <= int(each.id) && int(each.id) <= r.last)
          || int(each.id) in (this.events + this.impact).map(e, e.lines).flatten()
      - says: Each event is quoted from its own lines, and its time is in its quote
        kind: expr
        each: [this, events]
        expr: >-
          mentions(each.lines.map(n, steps.split.parts[int(n) - 1].text).join("\n"), each.quote)
          && (!has(each.time) || mentions(each.quote, each.time))
      - says: Each impact is quoted from its own lines, and its figure is in its quote
        kind: expr
        each: [this, impact]
        expr: >-
          mentions(each.lines.map(n, steps.split.parts[int(n) - 1].text).join("\n"), each.quote)
          && (!has(each.figure) || mentions(each.quote, each.figure))
      - says: >-
          The timeline is true to the notes. Events are in the order in which they happened, each with its own
          time and a fitting kind. The impact states no loss or figure that the notes do not support, or that
          they later correct. Nothing left out records the start, the detection, the remedy, the end or the harm.
        kind: judged
        optional: true
        show: {notes: {from: [steps, split, parts]}, timeline: {from: [this]}}

  - id: causes
    title: Find the causes and the actions
    do: >-
      Name what set it off, and the conditions that let that do harm or go unnoticed; where the notes do not
      show one, say so. Describe the system and not the people: of a slip, ask what made it easy to make and
      hard to catch. Give each cause an action with an owner.
    given:
      notes: {from: [input, notes]}
      owners: {from: [input, owners]}
      timeline: {from: [steps, timeline]}
    submit:
      type: object
      required: [summary, causes]
      properties:
        summary: {type: string, minLength: 1, description: "For someone who was not there, with anything that is still unknown."}
        causes:
          type: array
          items:
            type: object
            required: [kind, cause, quote, action, owner, within_days, done_when]
            properties:
              kind: {enum: [trigger, condition]}
              cause: {type: string, minLength: 1}
              quote: {type: string, description: The passage of the notes that points to it.}
              action: {type: string, minLength: 1}
              owner: {type: string}
              within_days: {type: integer, minimum: 1}
              done_when: {type: string, minLength: 1, description: What someone could observe.}
    checks:
      - {says: There is a trigger and a condition, kind: covers, path: [this, causes, "*", kind], values: [trigger, condition]}
      - {says: Each cause quotes the notes, kind: mentioned-in, path: [this, causes, "*", quote], in: [input, notes]}
      - {says: Every action has one of the listed owners, kind: subset-of, path: [this, causes, "*", owner], of: [input, owners]}
      - says: >-
          The summary and the causes follow from the notes, or say that they are uncertain, and add no time,
          figure or loss of their own invention. Where the notes only guess at a cause, its quote keeps the words
          of doubt, and its action is to find out. No cause puts the blame on a person. Each action is a definite
          change or inquiry that bears on its cause, and not a good intention such as taking more care.
        kind: judged
        optional: true
        show: {notes: {from: [input, notes]}, review: {from: [this]}}

output:
  summary: {from: [steps, causes, summary]}
  timeline: {all_from: [steps, timeline, events, "*", quote]}
  impact: {all_from: [steps, timeline, impact, "*", what]}
  causes: {from: [steps, causes, causes]}
