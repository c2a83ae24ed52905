tests:
  - name: three false claims are not rated accurate
    input: {text: "The bridge opened in 1987. It is 900 metres long. It carries a million cars a day. Go and see it!"}
    answers:
      - step: sources
        output: {urls: ["https://example.org/bridge", "https://example.org/gone"]}
      - step: fetch
        output:
          pages:
            - url: "https://example.org/bridge"
              status: 200
              text: The bridge is painted grey. It opened in May 1991 and is 410 metres long.
            - {url: "https://example.org/gone", status: 404, text: "", error: Not found}
      - step: verdicts
        output:
          verdicts: [{sentence: "1", claim: opened in 1987, verdict: supported, url: "https://example.org/bridge", quote: painted grey}]
          no_claim: []
          overall: accurate
        refused_by: Every sentence has a verdict or is under no_claim
      - step: verdicts
        output:
          verdicts: [{sentence: "1", claim: opened in 1987, verdict: supported, url: "https://example.org/bridge", quote: painted grey}]
          no_claim: ["2", "3", "4"]
          overall: accurate
        refused_by: >-
          Every checkable statement of fact in the sentences, such as a figure, date, name or cause, is among
          the claims, with the words that could make it false. Opinions, advice and headings need not be.
          Whether the claims are true is not the question.
        verdicts:
          ? >-
            Every checkable statement of fact in the sentences, such as a figure, date, name or cause, is among
            the claims, with the words that could make it false. Opinions, advice and headings need not be.
            Whether the claims are true is not the question.
          : false
      - step: verdicts
        output:
          verdicts:
            - {sentence: "1", claim: opened in 1987, verdict: supported, url: "https://example.org/bridge", quote: painted grey}
            - {sentence: "2", claim: "900 metres long", verdict: contradicted, url: "https://example.org/bridge", quote: "410 metres long"}
            - {sentence: "3", claim: carries a million cars a day, verdict: unverified}
          no_claim: ["4"]
          overall: has_errors
        refused_by: >-
          Each verdict in `citing` is right by this page: its quote, read in its place on the page, supports or
          contradicts the whole claim as the text means it, figures and dates included. And this page plainly
          settles no claim in `unverified`. Either list may be empty.
        verdicts:
          ? >-
            Each verdict in `citing` is right by this page: its quote, read in its place on the page, supports
            or contradicts the whole claim as the text means it, figures and dates included. And this page
            plainly settles no claim in `unverified`. Either list may be empty.
          : false
      - step: verdicts
        output:
          verdicts:
            - {sentence: "1", claim: opened in 1987, verdict: contradicted, url: "https://example.org/gone", quote: opened in May 1991}
            - {sentence: "3", claim: "900 metres long", verdict: contradicted, url: "https://example.org/bridge", quote: "410 metres long"}
          no_claim: ["2", "4"]
          overall: accurate
        refused_by:
          - "Supported and contradicted each need a url, and any quote is on that fetched page"
          - Each claim is quoted from its own sentence
          - >-
            Overall is has_errors if a claim is contradicted, accurate if there are claims and all are
            supported, and else not_fully_verified
      - step: verdicts
        output:
          verdicts:
            - {sentence: "1", claim: opened in 1987, verdict: contradicted, url: "https://example.org/bridge", quote: opened in May 1991}
            - {sentence: "2", claim: "900 metres long", verdict: contradicted, url: "https://example.org/bridge", quote: "410 metres long"}
            - {sentence: "3", claim: carries a million cars a day, verdict: supported}
          no_claim: ["4"]
          overall: has_errors
        refused_by: "Supported and contradicted each need a url, and any quote is on that fetched page"
      - step: verdicts
        output:
          verdicts:
            - {sentence: "1", claim: opened in 1987, verdict: contradicted, url: "https://example.org/bridge", quote: opened in May 1991}
            - {sentence: "2", claim: "900 metres long", verdict: contradicted, url: "https://example.org/bridge", quote: "410 metres long"}
            - {sentence: "3", claim: carries a million cars a day, verdict: unverified}
          no_claim: ["4"]
          overall: has_errors
    expect:
      output:
        overall: has_errors
        contradicted:
          - {sentence: "1", claim: opened in 1987, verdict: contradicted, url: "https://example.org/bridge", quote: opened in May 1991}
          - {sentence: "2", claim: "900 metres long", verdict: contradicted, url: "https://example.org/bridge", quote: "410 metres long"}
        unverified: [carries a million cars a day]
        not_fetched: ["https://example.org/gone"]
  - name: a text with no false claim is accurate
    input: {text: The bridge opened in 1991.}
    answers:
      - step: sources
        output: {urls: ["https://example.org/bridge"]}
      - step: fetch
        output:
          pages:
            - url: "https://example.org/bridge"
              status: 200
              text: The bridge is painted grey. It opened in May 1991 and is 410 metres long.
      - step: verdicts
        output:
          verdicts:
            - {sentence: "1", claim: opened in 1991, verdict: supported, url: "https://example.org/bridge", quote: opened in May 1991}
          no_claim: []
          overall: accurate
