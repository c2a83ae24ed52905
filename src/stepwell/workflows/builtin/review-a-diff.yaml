format: 2
id: workflow:review-a-diff
label: Code review
job: Review a code change or pull request from its diff, looking at correctness, security and tests, and give a verdict backed by quoted lines
examples:
  - Review this pull request before I merge it
  - Look over my patch for bugs and security problems
  - Is this commit safe to ship?
mcp: true
input_schema:
  type: object
  required: [diff]
  properties:
    diff: {type: string, title: Diff, description: "The whole unified diff, as git diff prints it.", minLength: 1}
    intent: {type: string, title: Intent, description: What the change is meant to do.}
    files: {type: array, title: Changed files, description: "Not needed: the server reads them from the diff.", items: {type: string}}
steps:
  - id: split
    title: Split the diff
    run_tool: {tool_id: "tool:text.split", input: {text: {from: [input, diff]}, by: diff_file}}

  - id: review
    title: Review each file
    do: >-
      For each file, say what changes, quote from one changed line, and list its faults of correctness,
      error handling or security. Finding none is fine. Quote code and not the header, unless the file has
      only a header. Then say what the diff tests, and give your verdict.
    given:
      intent: {from: [input, intent]}
      files: {from: [steps, split, parts]}
    submit:
      type: object
      required: [files, tests, ran_tests, verdict, summary]
      properties:
        files:
          type: array
          items:
            type: object
            required: [path, change, quote, findings]
            properties:
              path: {type: string, description: The file's id.}
              change: {type: string, minLength: 1}
              quote: {type: string}
              findings:
                type: array
                items:
                  type: object
                  required: [quote, severity, harm, fix]
                  properties:
                    quote: {type: string, description: From one line of this file's diff.}
                    severity: {enum: [blocking, should_fix, nit]}
                    harm: {type: string, minLength: 1, description: "When it goes wrong, and how."}
                    fix: {type: string, minLength: 1}
        tests: {type: string, minLength: 1, description: "What the diff's tests cover, or that it has none."}
        ran_tests: {type: boolean, description: "Whether you ran the project's whole test suite. If so, the next step asks for the result."}
        verdict: {enum: [approve, request_changes]}
        summary: {type: string, minLength: 1}
    checks:
      - {says: No changed file is skipped, kind: covers, path: [this, files, "*", path], of: [steps, split, parts, "*", id]}
      - {says: Every finding quotes the diff, kind: mentioned-in, path: [this, files, "*", findings, "*", quote], in: [input, diff]}
      - says: Each quote is from the code in its own file's part of the diff
        kind: expr
        each: [this, files]
        expr: >-
          steps.split.parts.exists(p, p.id == each.path && ([each.quote] + each.findings.map(f, f.quote)).all(q,
          mentions(p.text.contains("\n@@") ? p.text.split("\n@@", 2)[1] : p.text, q)))
      - says: A blocking finding rules out approval, and a request for changes needs more than a nit
        kind: expr
        expr: >-
          this.verdict == "approve" ? !this.files.exists(f, f.findings.exists(x, x.severity == "blocking"))
          : this.files.exists(f, f.findings.exists(x, x.severity != "nit"))
      - says: >-
          The review is true to the diff. Each `change` says what that file's diff does, no finding is
          contradicted by the code, and it claims no tests that the diff lacks and no result of running any.
          Every serious fault that the diff plainly introduces, such as a security hole, lost data or a wrong
          result, is a finding, and the change is then not approved. Brevity, missed points of style, and
          no findings on a sound change are all fine.
        kind: judged
        optional: true
        show: {intent: {from: [input, intent]}, diff: {from: [steps, split, parts]}, review: {from: [this]}}

  - id: tests
    title: Report the tests
    if: steps.review.ran_tests
    do: Say whether the project's whole test suite passed.
    given:
      verdict: {from: [steps, review, verdict]}
    submit: {type: object, required: [passed], properties: {passed: {type: boolean}}}
    checks:
      - says: The server's own run of the tests has the same result
        kind: tested
        optional: true
        tool_id: tool:tests
        expr: this.passed == (result.exit_code == 0)

output:
  verdict: {from: [steps, review, verdict]}
  summary: {from: [steps, review, summary]}
  findings: {$expr: 'steps.review.files.filter(f, size(f.findings) > 0).map(f, {"path": f.path, "findings": f.findings})'}
  tests: {from: [steps, review, tests]}
  tests_passed: {from: [steps, tests, passed]}
