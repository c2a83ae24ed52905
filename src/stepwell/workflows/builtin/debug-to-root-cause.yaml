id: workflow:debug-to-root-cause
label: Debug to the root cause
job: Debug a bug, crash, error or failing test by reproducing it, testing rival explanations, fixing the root cause and proving the fix
examples:
  - Find out why this test is failing
  - The app crashes with this stack trace, what is causing it?
  - Track down this regression and fix it properly
mcp: true
input_schema:
  type: object
  required: [symptom]
  properties:
    symptom: {type: string, title: Symptom, description: "What goes wrong, with any error message.", minLength: 3}
    context: {type: string, title: Context, description: "Where the code is, and what changed lately."}
steps:
  - id: reproduce
    title: Reproduce it
    do: >-
      Change nothing yet. Find a command or a sequence of actions that shows the fault, run it, and paste
      what came out. Pick the part of that output that appears only when the fault does. If you cannot make
      it happen, answer with cannot_do and say what you tried.
    given:
      symptom: {from: [input, symptom]}
      context: {from: [input, context]}
    submit:
      type: object
      required: [command, output, sign, expected]
      properties:
        command: {type: string, minLength: 2}
        output: {type: string, minLength: 5, description: "Pasted, not described."}
        sign: {type: string, minLength: 5, description: The part of the output that shows the fault.}
        expected: {type: string, minLength: 5, description: What should have happened.}
    checks:
      - {says: The sign of the fault is in the output, kind: mentioned-in, path: [this, sign], in: [this, output]}

  - id: suspects
    title: List rival explanations
    do: Give at least two causes that would each explain the output, and an experiment that could prove each wrong.
    given:
      symptom: {from: [input, symptom]}
      reproduction: {from: [steps, reproduce]}
    submit:
      type: object
      required: [hypotheses]
      properties:
        hypotheses:
          type: array
          maxItems: 12
          items:
            type: object
            required: [id, cause, experiment]
            properties:
              id: {type: string, minLength: 1}
              cause: {type: string, minLength: 15}
              experiment: {type: string, minLength: 15, description: "What to run, and which result would rule it out."}
    checks:
      - {says: There are at least two different explanations, kind: distinct-at-least, path: [this, hypotheses, "*", cause], count: 2}
      - says: No two explanations share an id
        kind: expr
        expr: this.hypotheses.all(a, this.hypotheses.exists_one(b, b.id == a.id))

  - id: isolate
    title: Test them and name the cause
    do: >-
      Run every experiment and paste what you saw. If all are ruled out, test new explanations, under new
      ids, until one holds. Then say where the fault begins, which may be far from where it shows.
    given:
      reproduction: {from: [steps, reproduce]}
      hypotheses: {from: [steps, suspects, hypotheses]}
    submit:
      type: object
      required: [experiments, root_cause]
      properties:
        experiments:
          type: array
          maxItems: 30
          items:
            type: object
            required: [hypothesis, ran, observed, result]
            properties:
              hypothesis: {type: string, description: Its id.}
              ran: {type: string, minLength: 2}
              observed: {type: string, minLength: 2, description: "Pasted, not described."}
              result: {enum: [confirmed, ruled_out]}
        root_cause:
          type: object
          required: [hypothesis, location, mechanism, evidence]
          properties:
            hypothesis: {type: string, description: Its id.}
            location: {type: string, minLength: 3, description: "The file and line, or the setting."}
            mechanism: {type: string, minLength: 30, description: How that leads to the symptom.}
            evidence: {type: string, minLength: 2, description: Quoted from what you observed.}
    checks:
      - says: Every explanation is tested
        kind: covers
        path: [this, experiments, "*", hypothesis]
        of: [steps, suspects, hypotheses, "*", id]
      - says: The root cause is one that an experiment confirmed
        kind: expr
        expr: this.experiments.exists(e, e.hypothesis == this.root_cause.hypothesis && e.result == "confirmed")
      - says: The evidence is something that was observed
        kind: mentioned-in
        path: [this, root_cause, evidence]
        in: [this, experiments, "*", observed]
      - says: The cause is known and not guessed
        kind: excludes-words
        path: [this, root_cause, mechanism]
        words: [probably, perhaps, maybe, possibly, presumably, most likely, seems to, for some reason]

  - id: fix
    title: Fix it and prove it
    do: >-
      Fix the fault where it begins. Run the command of the reproduction again, unchanged, and paste the
      output. Say what will catch the fault if it returns, and where else you looked for the same mistake.
    given:
      reproduction: {from: [steps, reproduce]}
      root_cause: {from: [steps, isolate, root_cause]}
    submit:
      type: object
      required: [change, command, output, guard, elsewhere]
      properties:
        change: {type: string, minLength: 10, description: "The diff, or the setting before and after."}
        command: {type: string}
        output: {type: string, minLength: 1, description: "Pasted. If it prints nothing, its exit status."}
        guard: {type: string, minLength: 10, description: The test or alert that fails without the fix.}
        elsewhere: {type: string, minLength: 15}
    checks:
      - {says: The same command is run again, kind: subset-of, path: [this, command], of: [steps, reproduce, command]}
      - says: The sign of the fault is gone from the output
        kind: expr
        expr: "!mentions(this.output, steps.reproduce.sign) && this.output != steps.reproduce.output"
      - says: The output is pasted and not predicted
        kind: excludes-words
        path: [this, output]
        words: [should now pass, should now work, should work now, should pass now, should be fixed, would now pass]
