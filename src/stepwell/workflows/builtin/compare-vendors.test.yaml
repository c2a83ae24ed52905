tests:
  - name: each figure and each yes is held to its own vendor
    input:
      must_have: [SSO]
      years: 3
      context: We need 50 seats.
      vendors:
        - {name: Alder, material: "The licence is $90,000 a year. SSO is not available."}
        - {name: Birch, material: SSO is included. It costs $12.50 a seat each month. Set-up is $2k.}
        - {name: Cedar, material: Call us for a price.}
    answers:
      - step: assess
        output:
          vendors:
            - name: Alder
              requirements: [{requirement: SSO, met: "no", quote: SSO is not available}]
              prices: [{quote: "$90,000 a year", amount: 900, times: 3, working: "3 years"}]
              total: 2700
              currency: USD
            - name: Birch
              requirements: [{requirement: SSO, met: "yes", quote: SSO is included}]
              prices:
                - {quote: "$12.50 a seat each month", amount: 12.5, times: 1800, working: "50 seats x 36 months"}
                - {quote: Set-up is $2k, amount: 2, times: 1000, working: "thousands, once"}
              total: 24500
              currency: USD
            - {name: Cedar, requirements: [{requirement: SSO, met: unknown}], prices: [], left_out: No price is stated.}
        refused_by: Each amount is a figure in its quote
      - step: assess
        output:
          vendors:
            - name: Alder
              requirements: [{requirement: SSO, met: "yes", quote: SSO is not available}]
              prices: [{quote: "$90,000 a year", amount: 90000, times: 3, working: "3 years"}]
              total: 270000
              currency: USD
            - name: Birch
              requirements: [{requirement: SSO, met: "yes", quote: SSO is included}]
              prices:
                - {quote: "$12.50 a seat each month", amount: 12.5, times: 1800, working: "50 seats x 36 months"}
                - {quote: Set-up is $2k, amount: 2, times: 1000, working: "thousands, once"}
              total: 24500
              currency: USD
            - {name: Cedar, requirements: [{requirement: SSO, met: unknown}], prices: [], left_out: No price is stated.}
        refused_by: >-
          The assessment is true to this vendor's material, read whole. Each yes and no is what the material
          says, minding negations, conditions and what is only planned, and unknown is used only where it does
          not say. Each price applies to this purchase, its `times` is right for the quantity and the years, and
          no stated charge that applies is missing. Having no prices is right if none is stated.
        verdicts:
          ? >-
            The assessment is true to this vendor's material, read whole. Each yes and no is what the material
            says, minding negations, conditions and what is only planned, and unknown is used only where it does
            not say. Each price applies to this purchase, its `times` is right for the quantity and the years,
            and no stated charge that applies is missing. Having no prices is right if none is stated.
          : false
      - step: assess
        output:
          vendors:
            - name: Alder
              requirements: [{requirement: SSO, met: "yes", quote: SSO is included}]
              prices: [{quote: "$90,000 a year", amount: 90000, times: 3, working: "3 years"}]
              total: 90000
              currency: USD
            - {name: Cedar, requirements: [{requirement: SSO, met: "yes"}], prices: [], left_out: No price is stated.}
        refused_by:
          - "Each vendor is assessed once, on every requirement as it is worded"
          - Every yes and every no has a quote
          - Each quote is from that vendor's own material
          - "The total is the sum of amount x times, and is left out if there are no prices"
      - step: assess
        output:
          vendors:
            - name: Alder
              requirements: [{requirement: SSO, met: "no", quote: SSO is not available}]
              prices: [{quote: "$90,000 a year", amount: 90000, times: 3, working: "3 years"}]
              total: 270000
              currency: USD
            - name: Birch
              requirements: [{requirement: SSO, met: "yes", quote: SSO is included}]
              prices:
                - {quote: "$12.50 a seat each month", amount: 12.5, times: 1800, working: "50 seats x 36 months"}
                - {quote: Set-up is $2k, amount: 2, times: 1000, working: "thousands, once"}
              total: 24500
              currency: USD
            - {name: Cedar, requirements: [{requirement: SSO, met: unknown}], prices: [], left_out: No price is stated.}
      - step: recommend
        output: {vendor: Alder, why: Only Birch is known to have SSO., risk: Its price grows with seats., questions: []}
        refused_by: The choice is a vendor that fails no requirement
      - step: recommend
        output: {vendor: Cedar, why: Only Birch is known to have SSO., risk: Its price grows with seats., questions: []}
        refused_by: Every unknown about the choice becomes a question
      - step: recommend
        output: {vendor: Birch, why: It is free., risk: Its price grows with seats., questions: []}
        refused_by: >-
          The reasons and figures of the recommendation agree with the assessments. It treats no unknown as met
          and no missing price as low, and says why if it passes over a cheaper vendor that meets everything, or
          chooses none.
        verdicts:
          ? >-
            The reasons and figures of the recommendation agree with the assessments. It treats no unknown as
            met and no missing price as low, and says why if it passes over a cheaper vendor that meets
            everything, or chooses none.
          : false
      - step: recommend
        output: {vendor: Birch, why: Only Birch is known to have SSO., risk: Its price grows with seats., questions: []}
    expect:
      output:
        recommendation: {vendor: Birch, why: Only Birch is known to have SSO., risk: Its price grows with seats., questions: []}
        comparison:
          - {vendor: Alder, total: "270000 USD", fails: [SSO], unknown: []}
          - {vendor: Birch, total: "24500 USD", fails: [], unknown: []}
          - {vendor: Cedar, total: not stated, fails: [], unknown: [SSO]}
