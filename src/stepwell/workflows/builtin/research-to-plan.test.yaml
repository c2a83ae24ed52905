tests:
  - name: a slow build is planned from the context
    input: {goal: Bring the build under ten minutes, context: Install took 3 minutes. Tests took 19 minutes on one core.}
    exists: {workflow: ["workflow:debug-to-root-cause"]}
    answers:
      - step: sources
        output: {questions: ["Where does the time go?"], urls: []}
      - step: findings
        output:
          sources:
            - source: context
              findings:
                - {id: f1, claim: Tests take most of the time., quote: Tests took 19 minutes}
                - {id: f1, claim: Tests take most of the time., quote: Tests took 90% of the time}
          unused: []
        refused_by: ["Each quote is in its own source, which is a fetched page or the context", No two findings share an id]
      - step: findings
        output:
          sources: [{source: context, findings: [{id: f1, claim: Tests take most of the time., quote: Tests took 19 minutes}]}]
          unused: []
      - step: plan
        output:
          answers: []
          options: [{name: faster machine, benefit: No code changes., drawback: It cannot halve the time.}]
          chosen: split
          why: Only splitting gets 19 minutes down to 7.
          actions: [{action: Optimise., done_when: TBD, workflow_id: "workflow:optimise"}]
          addresses: []
        refused_by:
          - Every question is answered or called unsettled
          - At least two different options are compared
          - The choice is one of the options
          - Every finding is addressed
          - No action is left as TBD
          - Every workflow that is named exists
      - step: plan
        output:
          answers: [{question: "Where does the time go?", answer: Into the tests.}]
          options:
            - {name: split, benefit: Four times as fast., drawback: Each worker needs a database.}
            - {name: faster machine, benefit: No code changes., drawback: It cannot halve the time.}
          chosen: split
          why: Only splitting gets 19 minutes down to 7.
          actions: [{action: Run four workers., done_when: A build takes under 10 minutes., workflow_id: "workflow:debug-to-root-cause"}]
          addresses: [{finding: f1, how: The tests are split.}]
  - name: three addresses that do not exist give no finding
    input: {goal: Bring the build under ten minutes}
    answers:
      - step: sources
        output: {questions: ["Where does the time go?"], urls: []}
        refused_by: "There is a page to fetch, or a context to quote"
      - step: sources
        output: {questions: ["Where does the time go?"], urls: ["https://example.org/a", "https://example.org/b", "https://example.org/c"]}
      - step: fetch
        output:
          pages:
            - {url: "https://example.org/a", status: 404, text: "", error: Not found}
            - {url: "https://example.org/b", status: 404, text: "", error: Not found}
            - {url: "https://example.org/c", status: 404, text: "", error: Not found}
      - step: findings
        output:
          sources:
            - {source: "https://example.org/a", findings: [{id: f1, claim: Tests take most of the time., quote: Tests took 19 minutes}]}
            - {source: "https://example.org/b", findings: [{id: f2, claim: Tests take most of the time., quote: Tests took 19 minutes}]}
            - {source: "https://example.org/c", findings: [{id: f3, claim: Tests take most of the time., quote: Tests took 19 minutes}]}
          unused: []
        refused_by: "Each quote is in its own source, which is a fetched page or the context"
      - step: findings
        output:
          sources: []
          unused: ["https://example.org/a", "https://example.org/b", "https://example.org/c"]
          assistants_word: [Tests are slow.]
        refused_by: schema
      - step: findings
        cannot_do: No page could be fetched.
    expect: {status: failed}
  - name: a page that cannot be fetched is listed as the assistant's word
    input: {goal: Bring the build under ten minutes}
    exists: {workflow: ["workflow:debug-to-root-cause"]}
    answers:
      - step: sources
        output: {questions: ["Where does the time go?"], urls: ["https://example.org/a", "https://example.org/b"]}
      - step: fetch
        output:
          pages:
            - {url: "https://example.org/a", status: 200, text: Each worker needs its own database.}
            - {url: "https://example.org/b", status: 404, text: "", error: Not found}
      - step: findings
        output:
          sources:
            - source: "https://example.org/a"
              findings: [{id: f1, claim: Workers need their own databases., quote: Each worker needs its own database}]
          unused: []
        refused_by: Every page has findings or is listed as unused
      - step: findings
        output:
          sources:
            - {source: "https://example.org/a", findings: [{id: f1, claim: Splitting is free., quote: Each worker needs its own database}]}
          unused: ["https://example.org/b"]
        refused_by: >-
          Each finding bears on the goal, and claims no more than its quote shows when read in its place in the
          source, figures included. The findings leave out no limit or contrary fact in this source that would
          plainly change a plan for the goal.
        verdicts:
          ? >-
            Each finding bears on the goal, and claims no more than its quote shows when read in its place in
            the source, figures included. The findings leave out no limit or contrary fact in this source that
            would plainly change a plan for the goal.
          : false
      - step: findings
        output:
          sources:
            - source: "https://example.org/a"
              findings: [{id: f1, claim: Workers need their own databases., quote: Each worker needs its own database}]
          unused: ["https://example.org/b"]
          assistants_word: ["https://example.org/b said that four workers are usual."]
      - step: plan
        output:
          answers: [{question: "Where does the time go?", answer: Into the tests.}]
          options:
            - {name: split, benefit: Four times as fast., drawback: Each worker needs a database.}
            - {name: faster machine, benefit: No code changes., drawback: It cannot halve the time.}
          chosen: split
          why: Only splitting gets 19 minutes down to 7.
          actions: [{action: Run four workers., done_when: A build takes under 10 minutes., workflow_id: "workflow:debug-to-root-cause"}]
          addresses: [{finding: f1, how: The tests are split.}]
        refused_by: >-
          The answers and the choice follow from the findings and the request, and a question that these do not
          settle is answered as unsettled, not with a guess, however marked. Any other fact that the choice rests
          on is marked as assumed, and an action checks it first. The options are real alternatives. The actions
          carry out the choice within the request's limits, and are definite enough to start on.
        verdicts:
          ? >-
            The answers and the choice follow from the findings and the request, and a question that these do not
            settle is answered as unsettled, not with a guess, however marked. Any other fact that the choice
            rests on is marked as assumed, and an action checks it first. The options are real alternatives. The
            actions carry out the choice within the request's limits, and are definite enough to start on.
          : false
    expect: {open: [plan]}
  - name: a page that says otherwise cannot be set aside
    input: {goal: Keep logs for 60 days, context: We use the hosted plan.}
    answers:
      - step: sources
        output: {questions: ["How long are logs kept?"], urls: ["https://example.org/a"]}
      - step: fetch
        output: {pages: [{url: "https://example.org/a", status: 200, text: Logs are kept for 30 days.}]}
      - step: findings
        output:
          sources: [{source: context, findings: [{id: f1, claim: They are hosted., quote: We use the hosted plan}]}]
          unused: ["https://example.org/a"]
          assistants_word: [Logs are kept for 90 days.]
        refused_by: This page, set aside as unused, is empty or has nothing that answers a question or would change a plan for the goal
        verdicts:
          This page, set aside as unused, is empty or has nothing that answers a question or would change a plan for the goal: false
    expect: {open: [findings]}
