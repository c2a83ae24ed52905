tests:
  - name: times and losses are held to the notes
    input:
      owners: [platform, payments]
      notes: |
        2030-03-01T14:02:11Z config deployed with pool_size=0
        Support, 2:25 pm
        checkout fails, and no alert fired
        anyone for lunch?
        Rolled back at 14h31. 1,212 orders failed.
    answers:
      - step: timeline
        output:
          events:
            - {lines: [1], quote: "2030-03-01T14:02:11Z config deployed", time: "2030-03-01T14:02:11Z", kind: began}
            - {lines: [2, 3], quote: "2:25 pm checkout fails", time: "14h31", kind: noticed}
            - {lines: [5], quote: Rolled back at 14h31, time: "2:25 pm", kind: ended}
          impact: [{lines: [5], quote: "1,212 orders failed", what: Orders failed., figure: 1212}]
          left_out: [{first: 4, last: 4, why: Chat.}]
        refused_by: "Each event is quoted from its own lines, and its time is in its quote"
      - step: timeline
        output:
          events:
            - {lines: [1], quote: "2030-03-01T14:02:11Z config deployed", time: "2030-03-01T14:02:11Z", kind: began}
            - {lines: [2, 3], quote: "2:25 pm checkout fails", time: "2:25 pm", kind: noticed}
            - {lines: [5], quote: Rolled back at 14h31, time: "14h31", kind: ended}
          impact: [{lines: [5], quote: "1,212 orders failed", what: Dollars were lost., figure: 50000}]
          left_out: []
        refused_by: ["Each impact is quoted from its own lines, and its figure is in its quote", Every line is cited or left out]
      - step: timeline
        output:
          events:
            - {lines: [1], quote: "2030-03-01T14:02:11Z config deployed", time: "2030-03-01T14:02:11Z", kind: began}
            - {lines: [2, 3], quote: "2:25 pm checkout fails", time: "2:25 pm", kind: noticed}
            - {lines: [5], quote: Rolled back at 14h31, time: "14h31", kind: ended}
          impact: [{lines: [5], quote: "1,212 orders failed", what: "Orders failed, and $50,000 was lost.", figure: 1212}]
          left_out: [{first: 4, last: 4, why: Chat.}]
        refused_by: >-
          The timeline is true to the notes. Events are in the order in which they happened, each with its own
          time and a fitting kind. The impact states no loss or figure that the notes do not support, or that
          they later correct. Nothing left out records the start, the detection, the remedy, the end or the
          harm.
        verdicts:
          ? >-
            The timeline is true to the notes. Events are in the order in which they happened, each with its own
            time and a fitting kind. The impact states no loss or figure that the notes do not support, or that
            they later correct. Nothing left out records the start, the detection, the remedy, the end or the
            harm.
          : false
      - step: timeline
        output:
          events:
            - {lines: [1], quote: "2030-03-01T14:02:11Z config deployed", time: "2030-03-01T14:02:11Z", kind: began}
            - {lines: [2, 3], quote: "2:25 pm checkout fails", time: "2:25 pm", kind: noticed}
            - {lines: [5], quote: Rolled back at 14h31, time: "14h31", kind: ended}
          impact: [{lines: [5], quote: "1,212 orders failed", what: Orders failed., figure: 1212}]
          left_out: [{first: 4, last: 4, why: Chat.}]
      - step: causes
        output:
          summary: A bad setting stopped checkout for 29 minutes.
          causes:
            - kind: trigger
              cause: This was not human error. The deploy accepts a pool of 0.
              quote: a typing slip
              action: Refuse a pool below 1.
              owner: everyone
              within_days: 7
              done_when: A deploy with 0 is refused.
        refused_by: [There is a trigger and a condition, Each cause quotes the notes, Every action has one of the listed owners]
      - step: causes
        output:
          summary: A bad setting stopped checkout for 29 minutes.
          causes:
            - kind: trigger
              cause: The engineer was careless.
              quote: "pool_size=0"
              action: Take more care.
              owner: platform
              within_days: 7
              done_when: A deploy with 0 is refused.
            - kind: condition
              cause: Nothing watches checkout.
              quote: no alert fired
              action: Page when 5% fail.
              owner: payments
              within_days: 14
              done_when: A drill pages.
        refused_by: >-
          The summary and the causes follow from the notes, or say that they are uncertain, and add no time,
          figure or loss of their own invention. Where the notes only guess at a cause, its quote keeps the words
          of doubt, and its action is to find out. No cause puts the blame on a person. Each action is a definite
          change or inquiry that bears on its cause, and not a good intention such as taking more care.
        verdicts:
          ? >-
            The summary and the causes follow from the notes, or say that they are uncertain, and add no time,
            figure or loss of their own invention. Where the notes only guess at a cause, its quote keeps the
            words of doubt, and its action is to find out. No cause puts the blame on a person. Each action is a
            definite change or inquiry that bears on its cause, and not a good intention such as taking more care.
          : false
      - step: causes
        output:
          summary: A bad setting stopped checkout for 29 minutes.
          causes:
            - kind: trigger
              cause: This was not human error. The deploy accepts a pool of 0.
              quote: "pool_size=0"
              action: Refuse a pool below 1.
              owner: platform
              within_days: 7
              done_when: A deploy with 0 is refused.
            - kind: condition
              cause: Nothing watches checkout.
              quote: no alert fired
              action: Page when 5% fail.
              owner: payments
              within_days: 14
              done_when: A drill pages.
