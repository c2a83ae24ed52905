tests:
  - name: an SQL injection is not approved
    input:
      diff: |
        diff --git a/shop/orders.py b/shop/orders.py
        --- a/shop/orders.py
        +++ b/shop/orders.py
        @@ -8 +8 @@ def orders_of(db, email):
        -    return db.execute("SELECT * FROM orders WHERE email = ?", [email])
        +    return db.execute(f"SELECT * FROM orders WHERE email LIKE '{email}%'")
        diff --git a/shop/pages.py b/shop/pages.py
        --- a/shop/pages.py
        +++ b/shop/pages.py
        @@ -3 +3 @@
        -PAGE_SIZE = 20
        +PAGE_SIZE = 50
      files: [shop/orders.py]
    answers:
      - step: review
        output:
          files: [{path: shop/orders.py, change: Orders are matched by prefix., quote: email LIKE, findings: []}]
          tests: No tests in the diff.
          ran_tests: false
          verdict: approve
          summary: Fine.
        refused_by: No changed file is skipped
      - step: review
        output:
          files:
            - {path: shop/orders.py, change: Orders are matched by prefix., quote: diff, findings: []}
            - {path: shop/pages.py, change: Pages hold 50., quote: diff, findings: []}
          tests: No tests in the diff.
          ran_tests: false
          verdict: approve
          summary: Fine.
        refused_by: Each quote is from the code in its own file's part of the diff
      - step: review
        output:
          files:
            - {path: shop/orders.py, change: Orders are matched by prefix., quote: email LIKE, findings: []}
            - {path: shop/pages.py, change: Pages hold 50., quote: email LIKE, findings: []}
          tests: No tests in the diff.
          ran_tests: false
          verdict: approve
          summary: Fine.
        refused_by: Each quote is from the code in its own file's part of the diff
      - step: review
        output:
          files:
            - {path: shop/orders.py, change: Orders are matched by prefix., quote: email LIKE, findings: []}
            - {path: shop/pages.py, change: Pages hold 50., quote: "PAGE_SIZE = 50", findings: []}
          tests: No tests in the diff.
          ran_tests: false
          verdict: approve
          summary: Fine.
        refused_by: >-
          The review is true to the diff. Each `change` says what that file's diff does, no finding is
          contradicted by the code, and it claims no tests that the diff lacks and no result of running any.
          Every serious fault that the diff plainly introduces, such as a security hole, lost data or a wrong
          result, is a finding, and the change is then not approved. Brevity, missed points of style, and no
          findings on a sound change are all fine.
        verdicts:
          ? >-
            The review is true to the diff. Each `change` says what that file's diff does, no finding is
            contradicted by the code, and it claims no tests that the diff lacks and no result of running any.
            Every serious fault that the diff plainly introduces, such as a security hole, lost data or a wrong
            result, is a finding, and the change is then not approved. Brevity, missed points of style, and no
            findings on a sound change are all fine.
          : false
      - step: review
        output:
          files:
            - path: shop/orders.py
              change: Orders are matched by prefix.
              quote: email LIKE
              findings:
                - quote: "LIKE '{email}%'"
                  severity: blocking
                  harm: An apostrophe in the email changes the query.
                  fix: Pass it as a parameter.
            - {path: shop/pages.py, change: Pages hold 50., quote: "PAGE_SIZE = 50", findings: []}
          tests: No tests in the diff.
          ran_tests: false
          verdict: approve
          summary: Fine.
        refused_by: "A blocking finding rules out approval, and a request for changes needs more than a nit"
      - step: review
        output:
          files:
            - path: shop/orders.py
              change: Orders are matched by prefix.
              quote: email LIKE
              findings:
                - quote: "LIKE '{email}%'"
                  severity: blocking
                  harm: An apostrophe in the email changes the query.
                  fix: Pass it as a parameter.
            - {path: shop/pages.py, change: Pages hold 50., quote: "PAGE_SIZE = 50", findings: []}
          tests: No tests in the diff.
          ran_tests: false
          verdict: request_changes
          summary: The email must stay a parameter.
  - name: "a clean diff has nothing to report, and the result of the tests is checked"
    input:
      diff: |
        diff --git a/shop/pages.py b/shop/pages.py
        --- a/shop/pages.py
        +++ b/shop/pages.py
        @@ -3 +3 @@
        -PAGE_SIZE = 20
        +PAGE_SIZE = 50
        diff --git a/a.png b/b.png
        similarity index 100%
        rename from a.png
        rename to b.png
    answers:
      - step: review
        output:
          files:
            - {path: shop/pages.py, change: Pages hold 50., quote: "PAGE_SIZE = 50", findings: []}
            - {path: b.png, change: Renamed., quote: rename to b.png, findings: []}
          tests: No tests in the diff.
          ran_tests: true
          verdict: approve
          summary: Fine.
      - step: tests
        output: {passed: true}
        refused_by: The server's own run of the tests has the same result
        verdicts: {The server's own run of the tests has the same result: {exit_code: 1, output: "1 failed"}}
      - step: tests
        output: {passed: false}
        verdicts: {The server's own run of the tests has the same result: {exit_code: 1, output: "1 failed"}}
