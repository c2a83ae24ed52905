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
    symptom: {type: string, title: Symptom, description: "What goes wrong, with any error message.", minLength: 1}
    context: {type: string, title: Context, description: "Where the code is, and what changed lately."}
steps:
  - id: reproduce
    title: Reproduce it
    do: >-
      Fix nothing yet. Run a command that shows the fault, and paste what came out. The next step asks for a
      failing test, which you may have to write; give `no_test_because` only if no test could show this
      fault. If you cannot make it happen, answer with cannot_do and say what you tried.
    given:
      symptom: {from: [input, symptom]}
      context: {from: [input, context]}
    submit:
      type: object
      required: [command, output, sign, expected]
      properties:
        command: {type: string, minLength: 1}
        output: {type: string, description: "Pasted, not described."}
        sign: {type: string, description: A part of the output that appears only when the fault does.}
        expected: {type: string, minLength: 1, description: What should have happened.}
        no_test_because: {type: string, minLength: 1}
    checks:
      - {says: The sign of the fault is in the output, kind: mentioned-in, path: [this, sign], in: [this, output]}
      - says: >-
          The output reads as what that command prints, not as a description, and shows the reported symptom
          and not some other failure. If `no_test_because` is given, it names a real obstacle to an automated
          test, such as hardware or a live service; that no test exists yet is none.
        kind: judged
        optional: true
        show: {report: {from: [input]}, reproduction: {from: [this]}}

  - id: failing_test
    title: Catch it in a test
    if: "!has(steps.reproduce.no_test_because)"
    do: Name a test in the project's suite that fails because of this fault. If there is none, add one. Do not fix the fault yet.
    given:
      reproduction: {from: [steps, reproduce]}
    submit:
      type: object
      required: [name, passed]
      properties:
        name: {type: string, minLength: 1, description: As the test runner prints it when it fails.}
        passed: {type: integer, description: 'N in the whole suite''s "N passed", or 0 if it prints none.'}
    checks:
      - says: The tests fail when the server runs them, and their output has this test's name and this count
        kind: tested
        optional: true
        tool_id: tool:tests
        expr: >-
          result.exit_code != 0 && (!has(result.output) || mentions(result.output, this.name)
          && (!result.output.matches("[0-9] passed") || mentions(result.output, string(this.passed) + " passed")))

  - id: isolate
    title: Find the cause
    do: >-
      Think of at least two causes that would explain the output. Run an experiment on each, and paste what
      you saw, until one is confirmed. Then say where the fault begins, which may be far from where it shows.
    given:
      symptom: {from: [input, symptom]}
      reproduction: {from: [steps, reproduce]}
    submit:
      type: object
      required: [experiments, location, mechanism]
      properties:
        experiments:
          type: array
          items:
            type: object
            required: [cause, ran, observed, result]
            properties:
              cause: {type: string, minLength: 1}
              ran: {type: string, minLength: 1}
              observed: {type: string, minLength: 1, description: "Pasted, not described."}
              result: {enum: [confirmed, ruled_out]}
        location: {type: string, minLength: 1, description: "The file and line, or the setting."}
        mechanism: {type: string, minLength: 1, description: How that leads to the symptom.}
    checks:
      - {says: At least two different causes are tested, kind: distinct-at-least, path: [this, experiments, "*", cause], count: 2}
      - {says: An experiment confirms one, kind: covers, path: [this, experiments, "*", result], values: [confirmed]}
      - says: >-
          Each experiment's result follows from what it observed, and the mechanism explains how the confirmed
          cause produces the reproduced output. Restating the symptom, or a guess that nothing observed
          supports, does not pass.
        kind: judged
        optional: true
        show: {reproduction: {from: [steps, reproduce]}, diagnosis: {from: [this]}}

  - id: fix
    title: Fix it and prove it
    do: >-
      Fix the fault where it begins. Run the reproduction's command again, unchanged, and paste the output.
      The whole test suite must pass: if it fails for a reason that is not yours to mend, answer with cannot_do.
    given:
      reproduction: {from: [steps, reproduce]}
      diagnosis: {from: [steps, isolate]}
    submit:
      type: object
      required: [change, output, passed]
      properties:
        change: {type: string, minLength: 1, description: "The diff, or the setting before and after."}
        output: {type: string, minLength: 1, description: "Pasted. If it prints nothing, its exit status."}
        passed: {type: integer, description: 'N in the whole suite''s "N passed", or 0 if it prints none.'}
        elsewhere: {type: string, description: "Other places with the same mistake, if any."}
    checks:
      - {says: The sign of the fault is gone from the output, kind: expr, expr: "!mentions(this.output, steps.reproduce.sign)"}
      # A skipped or deleted test also makes the suite exit with 0, so the count has to rise.
      - says: The tests pass when the server runs them, in this number, and more of them than before
        kind: tested
        optional: true
        tool_id: tool:tests
        expr: >-
          result.exit_code == 0 && (!has(result.output) || !result.output.matches("[0-9] (passed|skipped|xfailed)")
          || mentions(result.output, string(this.passed) + " passed")
          && (!has(steps.failing_test) || this.passed > steps.failing_test.passed))
      - says: >-
          The change is an actual edit that removes the diagnosed cause. It does not mend one caller while the
          material shows the same cause left for others, hide the symptom, treat the test's input as a special
          case, or weaken or skip a sound test. The new output reads as what the reproduction's command prints,
          not as a prediction, and shows what was expected.
        kind: judged
        optional: true
        show: {reproduction: {from: [steps, reproduce]}, diagnosis: {from: [steps, isolate]}, fix: {from: [this]}}

output:
  location: {from: [steps, isolate, location]}
  cause: {from: [steps, isolate, mechanism]}
  change: {from: [steps, fix, change]}
  test: {from: [steps, failing_test, name]}
  no_test_because: {from: [steps, reproduce, no_test_because]}
