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
    must_have: {type: array, title: Requirements, minItems: 1, maxItems: 25, uniqueItems: true, items: {type: string, minLength: 2}}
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
          material: {type: string, title: Material, description: "The text of its proposal, price list and terms.", minLength: 20}
steps:
  - id: requirements
    title: Hold each vendor to each requirement
    do: >-
      For every vendor and requirement, say whether its own material shows it to be met, and quote that
      material exactly. Where the material is silent the answer is unknown, whatever you remember of the vendor.
    given:
      context: {from: [input, context]}
      must_have: {from: [input, must_have]}
      vendors: {from: [input, vendors]}
    submit:
      type: object
      required: [matrix]
      properties:
        matrix:
          type: array
          maxItems: 8
          items:
            type: object
            required: [vendor, cells]
            properties:
              vendor: {type: string}
              cells:
                type: array
                maxItems: 25
                items:
                  type: object
                  required: [requirement, met]
                  properties:
                    requirement: {type: string}
                    met: {enum: ["yes", "no", unknown]}
                    quote: {type: string, minLength: 5, description: Needed for yes and for no.}
    checks:
      - {says: Every vendor is assessed, kind: covers, path: [this, matrix, "*", vendor], of: [input, vendors, "*", name]}
      - {says: No vendor is added, kind: subset-of, path: [this, matrix, "*", vendor], of: [input, vendors, "*", name]}
      - {says: No requirement is added or reworded, kind: subset-of, path: [this, matrix, "*", cells, "*", requirement], of: [input, must_have]}
      - says: Each vendor has a cell for every requirement
        kind: expr
        expr: this.matrix.all(m, input.must_have.all(r, r in m.cells.map(c, c.requirement)))
      - says: Every yes and every no has a quote
        kind: expr
        expr: this.matrix.all(m, m.cells.all(c, c.met == "unknown" || has(c.quote)))
      - {says: Every quote is in the material, kind: mentioned-in, path: [this, matrix, "*", cells, "*", quote], in: [input, vendors, "*", material]}
      - says: No vendor is credited with another's words
        kind: expr
        expr: >-
          this.matrix.all(m, m.cells.all(c, !has(c.quote)
          || input.vendors.exists(v, v.name == m.vendor && mentions(v.material, c.quote))
          || !input.vendors.exists(v, mentions(v.material, c.quote))))

  - id: costs
    title: Work out the whole cost
    do: >-
      In one currency, work out each vendor's one-off costs (set-up, migration, training, leaving) and its
      yearly costs. Quote the prices that you used, and list the costs that its material does not state.
      The total is one_off plus years times yearly.
    given:
      context: {from: [input, context]}
      years: {from: [input, years]}
      vendors: {from: [input, vendors]}
    submit:
      type: object
      required: [currency, costs]
      properties:
        currency: {type: string, minLength: 1}
        costs:
          type: array
          maxItems: 8
          items:
            type: object
            required: [vendor, quotes, one_off, yearly, total, not_stated]
            properties:
              vendor: {type: string}
              quotes: {type: array, items: {type: string, minLength: 3}}
              one_off: {type: number, minimum: 0}
              yearly: {type: number, minimum: 0}
              total: {type: number}
              not_stated: {type: array, items: {type: string}}
    checks:
      - {says: Every vendor is costed, kind: covers, path: [this, costs, "*", vendor], of: [input, vendors, "*", name]}
      - {says: Every price is quoted from the material, kind: mentioned-in, path: [this, costs, "*", quotes], in: [input, vendors, "*", material]}
      - says: A vendor with no quoted price has no figures, and its price is listed as not stated
        kind: expr
        expr: this.costs.all(c, size(c.quotes) > 0 || (c.total == 0 && size(c.not_stated) > 0))
      - says: Each total is one_off plus years times yearly
        kind: expr
        expr: this.costs.all(c, round(c.total, 2) == round(c.one_off + input.years * c.yearly, 2))

  - id: recommend
    title: Recommend
    do: >-
      Choose a vendor, or leave `vendor` out if none will do. Name the main risk, and for each requirement
      that is unknown for your choice, write the question to put to them before signing.
    given:
      context: {from: [input, context]}
      matrix: {from: [steps, requirements, matrix]}
      costs: {from: [steps, costs]}
    submit:
      type: object
      required: [why, risk, questions]
      properties:
        vendor: {type: string}
        why: {type: string, minLength: 40}
        risk: {type: string, minLength: 20}
        questions:
          type: array
          maxItems: 50
          items:
            type: object
            required: [requirement, question]
            properties: {requirement: {type: string}, question: {type: string, minLength: 15}}
    checks:
      - {says: The choice is one of the vendors, kind: subset-of, path: [this, vendor], of: [input, vendors, "*", name]}
      - says: The choice fails no requirement
        kind: expr
        expr: >-
          !has(this.vendor) ||
          !steps.requirements.matrix.exists(m, m.vendor == this.vendor && m.cells.exists(c, c.met == "no"))
      - says: Every unknown about the choice becomes a question
        kind: expr
        expr: >-
          !has(this.vendor) || steps.requirements.matrix.all(m, m.vendor != this.vendor ||
          m.cells.all(c, c.met != "unknown" || this.questions.exists(q, q.requirement == c.requirement)))
