format: 2
id: workflow:write-a-decision-memo
label: Decision memo
job: Write a decision memo that weighs the options against criteria fixed in advance and recommends one, with the case against it
examples:
  - Help me decide whether to build or buy
  - Write up the pros and cons and make a recommendation
  - Draft a decision record for this choice
mcp: true
input_schema:
  type: object
  required: [decision, background]
  properties:
    decision: {type: string, title: Decision, description: The question to settle., minLength: 1}
    background: {type: string, title: Background, description: "The facts: notes, figures, limits. The memo quotes these.", minLength: 1}
steps:
  - id: split
    title: Split the background
    run_tool: {tool_id: "tool:text.split", input: {text: {from: [input, background]}, by: sentence}}

  - id: frame
    title: Fix the options and criteria
    do: >-
      List the real options, one of which is to leave things as they are. Then set the criteria and their
      weights, before you score anything. Each option is scored on each criterion, so keep both few.
    given:
      decision: {from: [input, decision]}
      background: {from: [input, background]}
    submit:
      type: object
      required: [options, status_quo, criteria]
      properties:
        options: {type: array, maxItems: 8, uniqueItems: true, items: {type: string, minLength: 1}, description: Short names.}
        status_quo: {type: string, description: The option that changes nothing.}
        criteria:
          type: array
          maxItems: 8
          items:
            type: object
            required: [name, weight]
            properties:
              name: {type: string, minLength: 1}
              weight: {type: integer, minimum: 1, description: In per cent.}
    checks:
      - {says: There are at least two different options, kind: distinct-at-least, path: [this, options], count: 2}
      - {says: Changing nothing is one of the options, kind: subset-of, path: [this, status_quo], of: [this, options]}
      - says: The criteria differ, and their weights add up to 100
        kind: expr
        expr: sum(this.criteria.map(c, c.weight)) == 100 && size(this.criteria.map(c, c.name).distinct()) == size(this.criteria)

  - id: score
    title: Score every option
    do: >-
      Score each option on each criterion from 1 (worst) to 5. Different figures get different scores. Back a
      score with quotes from the background, or, where that is silent, state your assumption. List the sentences
      that you do not quote under `unused`.
    given:
      decision: {from: [input, decision]}
      sentences: {from: [steps, split, parts]}
      options: {from: [steps, frame, options]}
      criteria: {from: [steps, frame, criteria]}
    submit:
      type: object
      required: [options, unused]
      properties:
        options:
          type: array
          items:
            type: object
            required: [name, scores, total]
            properties:
              name: {type: string}
              scores:
                type: array
                items:
                  type: object
                  required: [criterion, score, evidence]
                  properties:
                    criterion: {type: string}
                    score: {type: integer, minimum: 1, maximum: 5}
                    evidence:
                      type: array
                      items:
                        type: object
                        required: [sentence, quote]
                        properties: {sentence: {type: string, description: Its id.}, quote: {type: string}}
                    assumption: {type: string, minLength: 1}
              total: {type: integer}
        unused: {type: array, items: {type: string}, description: Ids of sentences.}
    checks:
      - says: Each option has one score on each criterion
        kind: expr
        each: [steps, frame, options]
        expr: >-
          size(this.options) == size(steps.frame.options) && this.options.exists(o, o.name == each
          && steps.frame.criteria.all(c, o.scores.exists_one(s, s.criterion == c.name)))
      - says: Each score has evidence or an assumption, and each quote is from its own sentence
        kind: expr
        each: [this, options, "*", scores]
        expr: >-
          (size(each.evidence) > 0 || has(each.assumption))
          && each.evidence.all(e, mentions(steps.split.parts[int(e.sentence) - 1].text, e.quote))
      - says: The scores do not all rest on the same quote or assumption
        kind: expr
        expr: >-
          size(this.options.map(o, o.scores.map(s, s.evidence.map(e, e.quote).join(" ")
          + (has(s.assumption) ? s.assumption : ""))).flatten().distinct()) > 1
      - says: Every sentence is quoted or listed as unused
        kind: expr
        each: [steps, split, parts]
        expr: each.id in this.unused || each.id in this.options.map(o, o.scores.map(s, s.evidence.map(e, e.sentence))).flatten(2)
      - says: Each total is the sum of score x weight, with weights in whole per cent
        kind: expr
        each: [this, options]
        expr: >-
          each.total == sum(each.scores.map(s,
          s.score * sum(steps.frame.criteria.filter(c, c.name == s.criterion).map(c, c.weight))))
      - says: >-
          Each score's evidence bears on that option and that criterion, and, read in its place in the background,
          does not point the other way (5 is best). No assumption goes against the background, and no unused
          sentence would plainly change a score. Where the background's figures differ on a criterion, with every
          required extra counted, the better option scores higher: a tie does not pass. The size of a gap may be
          debatable.
        kind: judged
        optional: true
        show: {decision: {from: [input, decision]}, background: {from: [steps, split, parts]}, scoring: {from: [this]}}

  - id: memo
    title: Write the memo
    do: >-
      Recommend one option, in the first sentence. Say why each other one loses, make the best case against your
      own choice, with the background's figures, and name the event that should reopen the decision.
    given:
      decision: {from: [input, decision]}
      background: {from: [input, background]}
      criteria: {from: [steps, frame, criteria]}
      scores: {from: [steps, score, options]}
    submit:
      type: object
      required: [choice, recommendation, rejected, case_against, revisit_if]
      properties:
        choice: {type: string, description: The name of one option.}
        recommendation: {type: string, minLength: 1}
        rejected:
          type: array
          items:
            type: object
            required: [option, because]
            properties: {option: {type: string}, because: {type: string, minLength: 1}}
        case_against: {type: string, minLength: 1}
        revisit_if: {type: string, minLength: 1}
        scores_miss: {type: string, minLength: 1}
    checks:
      - {says: The choice is one of the options, kind: subset-of, path: [this, choice], of: [steps, frame, options]}
      - says: Every other option is turned down with a reason
        kind: expr
        each: [steps, frame, options]
        expr: (each == this.choice) != this.rejected.exists(r, r.option == each)
      - says: The choice has the highest total, or scores_miss says what the scores miss
        kind: expr
        expr: >-
          has(this.scores_miss) ||
          steps.score.options.exists(o, o.name == this.choice && steps.score.options.all(p, p.total <= o.total))
      - says: >-
          The memo takes a side, and its choice breaks no firm limit in the background. Its facts and figures come
          from the background or the scores, or are marked as assumed. No price or figure leaves out a required
          part. The case against gives the weightiest facts in the background against the choice, with their
          figures, and `revisit_if` is something that could be observed.
        kind: judged
        optional: true
        show: {request: {from: [input]}, criteria: {from: [steps, frame, criteria]}, scores: {from: [steps, score, options]}, memo: {from: [this]}}

output:
  memo: {from: [steps, memo]}
  totals: {$expr: 'steps.score.options.sortBy(o, -o.total).map(o, {"option": o.name, "out_of_500": o.total})'}
  assumptions: {all_from: [steps, score, options, "*", scores, "*", assumption]}
