format: 2
id: workflow:compare-vendors
label: Vendor comparison
job: Compare vendors, suppliers or products from their proposals against your requirements and total cost, and recommend one
examples:
  - Which of these quotes should we accept?
  - Evaluate these supplier bids side by side
  - Compare the pricing and terms of two software offers before we buy
mcp: true
input_schema:
  type: object
  required: [must_have, vendors, years]
  properties:
    must_have: {type: array, title: Requirements, minItems: 1, maxItems: 25, uniqueItems: true, items: {type: string, minLength: 1}}
    years: {type: integer, title: Years to compare the cost over, minimum: 1, maximum: 30}
    context: {type: string, title: Context, description: "What is being bought, and how much of it."}
    vendors:
      type: array
      title: Vendors
      minItems: 2
      maxItems: 8
      items:
        type: object
        required: [name, material]
        properties:
          name: {type: string, title: Name, minLength: 1}
          material: {type: string, title: Material, description: "The text of its proposal, price list and terms.", minLength: 1}
steps:
  - id: assess
    title: Assess each vendor
    do: >-
      Go by each vendor's own material alone. Say whether it meets each requirement: where the material is
      silent, that is unknown. List each price that this purchase would pay, with the figure as written and
      what to multiply it by over all the years. A vendor that states no price has no prices and no total.
    given:
      context: {from: [input, context]}
      must_have: {from: [input, must_have]}
      years: {from: [input, years]}
      vendors: {from: [input, vendors]}
    submit:
      type: object
      required: [vendors]
      properties:
        vendors:
          type: array
          items:
            type: object
            required: [name, requirements, prices]
            dependentRequired: {total: [currency]}
            properties:
              name: {type: string}
              requirements:
                type: array
                items:
                  type: object
                  required: [requirement, met]
                  properties:
                    requirement: {type: string}
                    met: {enum: ["yes", "no", unknown]}
                    quote: {type: string}
              prices:
                type: array
                items:
                  type: object
                  required: [quote, amount, times, working]
                  properties:
                    quote: {type: string}
                    amount: {type: number, description: "The figure in the quote: 12 for $12 a seat, and 90 for $90k."}
                    times: {type: number, description: Negative for a discount.}
                    working: {type: string, description: "How you got `times`, such as 50 seats x 36 months."}
              total: {type: number}
              currency: {type: string}
              left_out: {type: string, description: "Costs that the total lacks, as the material gives no figure for them."}
    checks:
      - says: Each vendor is assessed once, on every requirement as it is worded
        kind: expr
        each: [input, vendors]
        expr: >-
          size(this.vendors) == size(input.vendors) && this.vendors.exists(v, v.name == each.name
          && input.must_have.all(r, v.requirements.exists_one(c, c.requirement == r)))
      - says: Every yes and every no has a quote
        kind: expr
        each: [this, vendors, "*", requirements]
        expr: each.met == "unknown" || has(each.quote)
      - says: Every quote on a requirement is in the material
        kind: mentioned-in
        path: [this, vendors, "*", requirements, "*", quote]
        in: [input, vendors, "*", material]
      - says: Each quote is from that vendor's own material
        kind: expr
        each: [this, vendors]
        expr: >-
          input.vendors.exists(v, v.name == each.name && each.prices.all(p, mentions(v.material, p.quote))
          && each.requirements.all(c, !has(c.quote) || mentions(v.material, c.quote)))
      - says: Each amount is a figure in its quote
        kind: expr
        each: [this, vendors, "*", prices]
        expr: mentions(each.quote, each.amount)
      - says: The total is the sum of amount x times, and is left out if there are no prices
        kind: expr
        each: [this, vendors]
        expr: >-
          size(each.prices) == 0 ? !has(each.total)
          : has(each.total) && round(each.total, 2) == round(sum(each.prices.map(p, p.amount * p.times)), 2)
      - says: >-
          The assessment is true to this vendor's material, read whole. Each yes and no is what the material
          says, minding negations, conditions and what is only planned, and unknown is used only where it does
          not say. Each price applies to this purchase, its `times` is right for the quantity and the years,
          and no stated charge that applies is missing. Having no prices is right if none is stated.
        kind: judged
        optional: true
        each: [this, vendors]
        show:
          context: {from: [input, context]}
          years: {from: [input, years]}
          material: {$expr: "input.vendors.filter(v, v.name == each.name).map(v, v.material)"}
          assessment: {from: [each]}

  - id: recommend
    title: Recommend
    do: >-
      Choose a vendor, or leave `vendor` out if none will do. Say why, and name the main risk. For each
      requirement that is unknown for your choice, write the question to put to them before signing.
    given:
      context: {from: [input, context]}
      vendors: {from: [steps, assess, vendors]}
    submit:
      type: object
      required: [why, risk, questions]
      properties:
        vendor: {type: string}
        why: {type: string, minLength: 1}
        risk: {type: string, minLength: 1}
        questions:
          type: array
          items:
            type: object
            required: [about, question]
            properties:
              about: {type: string, description: "The requirement as it is worded, or another subject, such as price."}
              question: {type: string, minLength: 1}
    checks:
      - says: The choice is a vendor that fails no requirement
        kind: expr
        expr: >-
          !has(this.vendor) || steps.assess.vendors.exists(v, v.name == this.vendor && v.requirements.all(c, c.met != "no"))
      - says: Every unknown about the choice becomes a question
        kind: expr
        expr: >-
          !has(this.vendor) || steps.assess.vendors.all(v, v.name != this.vendor ||
          v.requirements.all(c, c.met != "unknown" || this.questions.exists(q, q.about == c.requirement)))
      - says: >-
          The reasons and figures of the recommendation agree with the assessments. It treats no unknown as
          met and no missing price as low, and says why if it passes over a cheaper vendor that meets
          everything, or chooses none.
        kind: judged
        optional: true
        show: {purchase: {from: [input]}, assessments: {from: [steps, assess, vendors]}, recommendation: {from: [this]}}

output:
  recommendation: {from: [steps, recommend]}
  comparison:
    $expr: >-
      steps.assess.vendors.map(v, {"vendor": v.name,
      "total": has(v.total) ? string(v.total) + " " + v.currency : "not stated",
      "fails": v.requirements.filter(c, c.met == "no").map(c, c.requirement),
      "unknown": v.requirements.filter(c, c.met == "unknown").map(c, c.requirement)})
