tests:
  - name: each score needs evidence that bears on it
    input:
      decision: "How should we send invoices?"
      background: >-
        Sending by hand takes 30 hours a month. The service costs 90 euros a month. Building would take six
        weeks. Our office is blue.
    answers:
      - step: frame
        output: {options: [buy], status_quo: none, criteria: [{name: cost, weight: 50}]}
        refused_by:
          - There are at least two different options
          - Changing nothing is one of the options
          - "The criteria differ, and their weights add up to 100"
      - step: frame
        output: {options: [buy, build, by hand], status_quo: by hand, criteria: [{name: cost, weight: 40}, {name: time, weight: 60}]}
      - step: score
        output:
          options:
            - name: buy
              scores:
                - {criterion: cost, score: 2, evidence: [{sentence: "4", quote: office is blue}]}
                - {criterion: time, score: 2, evidence: [{sentence: "4", quote: office is blue}]}
              total: 200
            - name: build
              scores:
                - {criterion: cost, score: 5, evidence: [{sentence: "4", quote: office is blue}]}
                - {criterion: time, score: 5, evidence: [{sentence: "4", quote: office is blue}]}
              total: 500
            - name: by hand
              scores:
                - {criterion: cost, score: 1, evidence: [{sentence: "4", quote: office is blue}]}
                - {criterion: time, score: 1, evidence: [{sentence: "4", quote: office is blue}]}
              total: 100
          unused: ["1", "2", "3"]
        refused_by: The scores do not all rest on the same quote or assumption
      - step: score
        output:
          options:
            - name: buy
              scores:
                - {criterion: cost, score: 2, evidence: [{sentence: "4", quote: office is blue}]}
                - {criterion: time, score: 2, evidence: [{sentence: "4", quote: Our office}]}
              total: 200
            - name: build
              scores:
                - {criterion: cost, score: 5, evidence: [{sentence: "4", quote: office is blue}]}
                - {criterion: time, score: 5, evidence: [{sentence: "4", quote: Our office}]}
              total: 500
            - name: by hand
              scores:
                - {criterion: cost, score: 1, evidence: [{sentence: "4", quote: office is blue}]}
                - {criterion: time, score: 1, evidence: [{sentence: "4", quote: Our office}]}
              total: 100
          unused: ["1", "2", "3"]
        refused_by: >-
          Each score's evidence bears on that option and that criterion, and, read in its place in the background,
          does not point the other way (5 is best). No assumption goes against the background, and no unused
          sentence would plainly change a score. Where the background's figures differ on a criterion, with every
          required extra counted, the better option scores higher: a tie does not pass. The size of a gap may be
          debatable.
        verdicts:
          ? >-
            Each score's evidence bears on that option and that criterion, and, read in its place in the
            background, does not point the other way (5 is best). No assumption goes against the background, and
            no unused sentence would plainly change a score. Where the background's figures differ on a criterion,
            with every required extra counted, the better option scores higher: a tie does not pass. The size of a
            gap may be debatable.
          : false
      - step: score
        output:
          options:
            - name: buy
              scores:
                - {criterion: cost, score: 4, evidence: [{sentence: "1", quote: "90 euros a month"}]}
                - {criterion: time, score: 5, evidence: []}
              total: 500
          unused: []
        refused_by:
          - Each option has one score on each criterion
          - "Each score has evidence or an assumption, and each quote is from its own sentence"
          - Every sentence is quoted or listed as unused
          - "Each total is the sum of score x weight, with weights in whole per cent"
      - step: score
        output:
          options:
            - name: buy
              scores:
                - {criterion: cost, score: 4, evidence: [{sentence: "2", quote: "90 euros a month"}]}
                - {criterion: time, score: 5, evidence: [], assumption: It is set up in a day.}
              total: 460
            - name: build
              scores:
                - {criterion: cost, score: 2, evidence: [{sentence: "3", quote: six weeks}]}
                - {criterion: time, score: 3, evidence: [{sentence: "3", quote: six weeks}]}
              total: 260
            - name: by hand
              scores:
                - {criterion: cost, score: 3, evidence: [], assumption: No new money is spent.}
                - {criterion: time, score: 1, evidence: [{sentence: "1", quote: "30 hours a month"}]}
              total: 180
          unused: ["4"]
      - step: memo
        output:
          choice: build
          recommendation: Buy the service.
          rejected: [{option: build, because: It takes six weeks.}, {option: by hand, because: It takes 30 hours a month.}]
          case_against: The supplier can raise the price.
          revisit_if: The fee passes 400 euros.
        refused_by:
          - Every other option is turned down with a reason
          - "The choice has the highest total, or scores_miss says what the scores miss"
      - step: memo
        output:
          choice: buy
          recommendation: It depends on your priorities.
          rejected: [{option: build, because: It takes six weeks.}, {option: by hand, because: It takes 30 hours a month.}]
          case_against: The supplier can raise the price.
          revisit_if: The fee passes 400 euros.
        refused_by: >-
          The memo takes a side, and its choice breaks no firm limit in the background. Its facts and figures come
          from the background or the scores, or are marked as assumed. No price or figure leaves out a required
          part. The case against gives the weightiest facts in the background against the choice, with their
          figures, and `revisit_if` is something that could be observed.
        verdicts:
          ? >-
            The memo takes a side, and its choice breaks no firm limit in the background. Its facts and figures
            come from the background or the scores, or are marked as assumed. No price or figure leaves out a
            required part. The case against gives the weightiest facts in the background against the choice, with
            their figures, and `revisit_if` is something that could be observed.
          : false
      - step: memo
        output:
          choice: buy
          recommendation: Buy the service.
          rejected: [{option: build, because: It takes six weeks.}, {option: by hand, because: It takes 30 hours a month.}]
          case_against: The supplier can raise the price.
          revisit_if: The fee passes 400 euros.
