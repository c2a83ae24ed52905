tests:
  - name: a wrong total is traced to truncation
    input: {symptom: The total is one cent short.}
    answers:
      - step: reproduce
        output: {command: python cart.py 19.99, output: It fails., sign: "1998", expected: total 1999}
        refused_by: The sign of the fault is in the output
      - step: reproduce
        output:
          command: python cart.py 19.99
          output: total 1998
          sign: "1998"
          expected: total 1999
          no_test_because: There is no test yet.
        refused_by: >-
          The output reads as what that command prints, not as a description, and shows the reported symptom and
          not some other failure. If `no_test_because` is given, it names a real obstacle to an automated test,
          such as hardware or a live service; that no test exists yet is none.
        verdicts:
          ? >-
            The output reads as what that command prints, not as a description, and shows the reported symptom
            and not some other failure. If `no_test_because` is given, it names a real obstacle to an automated
            test, such as hardware or a live service; that no test exists yet is none.
          : false
      - step: reproduce
        output: {command: python cart.py 19.99, output: total 1998, sign: "1998", expected: total 1999}
      - step: failing_test
        output: {name: test_cents, passed: 3}
        refused_by: "The tests fail when the server runs them, and their output has this test's name and this count"
        verdicts: {"The tests fail when the server runs them, and their output has this test's name and this count": {exit_code: 0, output: "3 passed"}}
      - step: failing_test
        output: {name: test_cents, passed: 3}
        verdicts:
          "The tests fail when the server runs them, and their output has this test's name and this count":
            exit_code: 1
            output: "FAILED test_cart.py::test_cents\n1 failed, 3 passed"
      - step: isolate
        output:
          experiments: [{cause: A discount applies., ran: print(cart.discounts), observed: "[]", result: ruled_out}]
          location: "money.py:12"
          mechanism: "The product falls just below 1999, and int drops the fraction."
        refused_by: [At least two different causes are tested, An experiment confirms one]
      - step: isolate
        output:
          experiments:
            - {cause: Cents are truncated., ran: "print(19.99 * 100)", observed: "1998.9999999999998", result: confirmed}
            - {cause: A discount applies., ran: print(cart.discounts), observed: "[]", result: ruled_out}
          location: "money.py:12"
          mechanism: The total is wrong.
        refused_by: >-
          Each experiment's result follows from what it observed, and the mechanism explains how the confirmed
          cause produces the reproduced output. Restating the symptom, or a guess that nothing observed
          supports, does not pass.
        verdicts:
          ? >-
            Each experiment's result follows from what it observed, and the mechanism explains how the confirmed
            cause produces the reproduced output. Restating the symptom, or a guess that nothing observed
            supports, does not pass.
          : false
      - step: isolate
        output:
          experiments:
            - {cause: Cents are truncated., ran: "print(19.99 * 100)", observed: "1998.9999999999998", result: confirmed}
            - {cause: A discount applies., ran: print(cart.discounts), observed: "[]", result: ruled_out}
          location: "money.py:12"
          mechanism: "The product falls just below 1999, and int drops the fraction."
      - step: fix
        output: {change: "-int(x * 100)\n+round(x * 100)", output: total 1998, passed: 4}
        refused_by: The sign of the fault is gone from the output
      - step: fix
        output: {change: "+if x == 19.99: return 1999", output: total 1999, passed: 4}
        refused_by: >-
          The change is an actual edit that removes the diagnosed cause. It does not mend one caller while the
          material shows the same cause left for others, hide the symptom, treat the test's input as a special
          case, or weaken or skip a sound test. The new output reads as what the reproduction's command prints,
          not as a prediction, and shows what was expected.
        verdicts:
          ? >-
            The change is an actual edit that removes the diagnosed cause. It does not mend one caller while the
            material shows the same cause left for others, hide the symptom, treat the test's input as a special
            case, or weaken or skip a sound test. The new output reads as what the reproduction's command prints,
            not as a prediction, and shows what was expected.
          : false
      - step: fix
        output: {change: "-int(x * 100)\n+round(x * 100)", output: total 1999, passed: 3}
        refused_by: "The tests pass when the server runs them, in this number, and more of them than before"
        verdicts: {"The tests pass when the server runs them, in this number, and more of them than before": {exit_code: 0, output: "3 passed, 1 skipped"}}
      - step: fix
        output: {change: "-int(x * 100)\n+round(x * 100)", output: total 1999, passed: 4}
        refused_by: "The tests pass when the server runs them, in this number, and more of them than before"
        verdicts: {"The tests pass when the server runs them, in this number, and more of them than before": {exit_code: 0, output: "3 passed"}}
      - step: fix
        output: {change: "-int(x * 100)\n+round(x * 100)", output: total 1999, passed: 4}
        verdicts: {"The tests pass when the server runs them, in this number, and more of them than before": {exit_code: 0, output: "4 passed"}}
  - name: "with no program, no test can be said to fail"
    input: {symptom: The total is one cent short.}
    answers:
      - step: reproduce
        output: {command: python cart.py 19.99, output: total 1998, sign: "1998", expected: total 1999}
      - step: failing_test
        output: {name: test_cents, passed: 3}
        refused_by: "The tests fail when the server runs them, and their output has this test's name and this count"
        verdicts:
          "The tests fail when the server runs them, and their output has this test's name and this count": {exit_code: 5, output: no tests ran in 0.01s}
    expect: {open: [failing_test]}
  - name: "with no program, a typed result proves no fix"
    input: {symptom: The total is one cent short.}
    answers:
      - step: reproduce
        output: {command: python cart.py 19.99, output: total 1998, sign: "1998", expected: total 1999, no_test_because: It needs the till.}
      - step: isolate
        output:
          experiments:
            - {cause: Cents are truncated., ran: "print(19.99 * 100)", observed: "1998.9999999999998", result: confirmed}
            - {cause: A discount applies., ran: print(cart.discounts), observed: "[]", result: ruled_out}
          location: "money.py:12"
          mechanism: "The product falls just below 1999, and int drops the fraction."
      - step: fix
        output: {change: "-int(x * 100)\n+round(x * 100)", output: "12 passed in 0.31s", passed: 12}
        refused_by: "The tests pass when the server runs them, in this number, and more of them than before"
        verdicts: {"The tests pass when the server runs them, in this number, and more of them than before": {exit_code: 5, output: no tests ran in 0.01s}}
    expect: {open: [fix]}
