id: workflow:l078-research-to-plan
label: Research to a plan
job: Research a topic from sources, compare the options, and write a plan of action that addresses every finding
examples:
  - Research how we should move our database and give me a plan
  - Look into this problem, weigh the options and propose next steps
  - Investigate the market and turn what you learn into a roadmap
mcp: true
input_schema:
  type: object
  required: [goal]
  properties:
    goal: {type: string, title: Goal, description: What the plan should achieve., minLength: 3}
    context: {type: string, title: Context, description: "What is known already, and any limits of time or money."}
steps:
  - id: questions
    title: Frame the questions
    do: >-
      Before you look anything up, write at least three questions whose answers would change the plan.
      Say what depends on each.
    given:
      goal: {from: [input, goal]}
      context: {from: [input, context]}
    submit:
      type: object
      required: [questions]
      properties:
        questions:
          type: array
          maxItems: 12
          items:
            type: object
            required: [id, question, decides]
            properties:
              id: {type: string, minLength: 1, description: Such as q1.}
              question: {type: string, minLength: 15}
              decides: {type: string, minLength: 10, description: What in the plan depends on the answer.}
    checks:
      - {says: There are at least three different questions, kind: distinct-at-least, path: [this, questions, "*", question], count: 3}
      - says: No two questions share an id
        kind: expr
        expr: this.questions.all(a, this.questions.exists_one(b, b.id == a.id))

  - id: sources
    title: Gather the sources
    do: >-
      Open at least three sources: pages, files, data, or what your user tells you. Copy the passages that
      matter word for word, since later steps can quote only these. Your own memory is not a source. If you
      cannot reach any, ask your user for some, or answer with cannot_do.
    given:
      goal: {from: [input, goal]}
      questions: {from: [steps, questions, questions]}
    submit:
      type: object
      required: [sources]
      properties:
        sources:
          type: array
          maxItems: 30
          items:
            type: object
            required: [id, location, excerpt, questions]
            properties:
              id: {type: string, minLength: 1, description: Such as s1.}
              location: {type: string, minLength: 3, description: "A URL, a file's path, or who said it and when."}
              excerpt: {type: string, minLength: 40, description: "The passages, word for word."}
              questions: {type: array, minItems: 1, items: {type: string}, description: Ids of the questions it bears on.}
    checks:
      - {says: There are at least three different sources, kind: distinct-at-least, path: [this, sources, "*", location], count: 3}
      - says: Every question has a source
        kind: covers
        path: [this, sources, "*", questions]
        of: [steps, questions, questions, "*", id]
      - says: Sources name only the questions that were framed
        kind: subset-of
        path: [this, sources, "*", questions]
        of: [steps, questions, questions, "*", id]
      - says: Each source is somewhere that a reader could look
        kind: excludes-words
        path: [this, sources, "*", location]
        words: [general knowledge, common knowledge, training data, from memory, various sources, TBD]
      - says: No two sources share an id
        kind: expr
        expr: this.sources.all(a, this.sources.exists_one(b, b.id == a.id))

  - id: findings
    title: Draw the findings
    do: >-
      State what the sources show. Each finding cites one source and quotes its excerpt. Then answer every
      question; where the sources do not settle one, say so and cite no finding for it.
    given:
      questions: {from: [steps, questions, questions]}
      sources: {from: [steps, sources, sources]}
    submit:
      type: object
      required: [findings, answers]
      properties:
        findings:
          type: array
          maxItems: 40
          items:
            type: object
            required: [id, claim, source, quote]
            properties:
              id: {type: string, minLength: 1, description: Such as f1.}
              claim: {type: string, minLength: 15}
              source: {type: string, description: The id of the source.}
              quote: {type: string, minLength: 15, description: One unbroken passage of its excerpt.}
        answers:
          type: array
          items:
            type: object
            required: [question, answer, findings]
            properties:
              question: {type: string, description: The id of the question.}
              answer: {type: string, minLength: 10}
              findings: {type: array, items: {type: string}, description: Ids of the findings it rests on.}
    checks:
      - {says: There are at least three different findings, kind: distinct-at-least, path: [this, findings, "*", claim], count: 3}
      - says: Every finding cites a gathered source
        kind: subset-of
        path: [this, findings, "*", source]
        of: [steps, sources, sources, "*", id]
      - says: Every quote is in a source's excerpt
        kind: mentioned-in
        path: [this, findings, "*", quote]
        in: [steps, sources, sources, "*", excerpt]
      - says: No quote is credited to the wrong source
        kind: expr
        expr: >-
          this.findings.all(f,
          steps.sources.sources.exists(s, s.id == f.source && mentions(s.excerpt, f.quote))
          || !steps.sources.sources.exists(s, mentions(s.excerpt, f.quote)))
      - says: Every question is answered or called unsettled
        kind: covers
        path: [this, answers, "*", question]
        of: [steps, questions, questions, "*", id]
      - says: Answers rest on the findings listed here
        kind: subset-of
        path: [this, answers, "*", findings]
        of: [this, findings, "*", id]
      - says: No two findings share an id
        kind: expr
        expr: this.findings.all(a, this.findings.exists_one(b, b.id == a.id))

  - id: options
    title: Compare the options
    do: Set out at least two ways to reach the goal, each with the findings that bear on it and its drawback. Choose one.
    given:
      goal: {from: [input, goal]}
      context: {from: [input, context]}
      findings: {from: [steps, findings, findings]}
      answers: {from: [steps, findings, answers]}
    submit:
      type: object
      required: [options, chosen, why]
      properties:
        options:
          type: array
          items:
            type: object
            required: [name, findings, benefit, drawback]
            properties:
              name: {type: string, minLength: 2}
              findings: {type: array, minItems: 1, items: {type: string}, description: Ids of the findings for or against it.}
              benefit: {type: string, minLength: 15}
              drawback: {type: string, minLength: 15}
        chosen: {type: string, description: The name of one option.}
        why: {type: string, minLength: 30}
    checks:
      - {says: At least two different options are compared, kind: distinct-at-least, path: [this, options, "*", name], count: 2}
      - says: Options cite only the findings that were drawn
        kind: subset-of
        path: [this, options, "*", findings]
        of: [steps, findings, findings, "*", id]
      - says: Every option has a real drawback
        kind: excludes-words
        path: [this, options, "*", drawback]
        words: [no drawbacks, no downsides, no real drawbacks, no real downsides, no significant drawbacks, none identified]
      - {says: The choice is one of the options, kind: subset-of, path: [this, chosen], of: [this, options, "*", name]}

  - id: plan
    title: Write the plan
    do: >-
      List the actions that carry out the chosen option, in order, each with a way to tell that it is done.
      Address every finding. Where a workflow or a tool of this server can do an action, name it:
      find_workflow and find_tool_for_job give their ids.
    given:
      goal: {from: [input, goal]}
      context: {from: [input, context]}
      chosen: {from: [steps, options, chosen]}
      why: {from: [steps, options, why]}
      findings: {from: [steps, findings, findings]}
    submit:
      type: object
      required: [actions]
      properties:
        actions:
          type: array
          items:
            type: object
            required: [action, done_when, addresses]
            properties:
              action: {type: string, minLength: 15}
              done_when: {type: string, minLength: 10, description: What someone could observe.}
              addresses: {type: array, items: {type: string}, description: Ids of findings.}
              workflow_id: {type: string, description: "A workflow that does it, if there is one."}
              tool_id: {type: string, description: "A tool that does it, if there is one."}
    checks:
      - {says: The plan has at least two different actions, kind: distinct-at-least, path: [this, actions, "*", action], count: 2}
      - says: Every finding is addressed
        kind: covers
        path: [this, actions, "*", addresses]
        of: [steps, findings, findings, "*", id]
      - says: Actions address only the findings that were drawn
        kind: subset-of
        path: [this, actions, "*", addresses]
        of: [steps, findings, findings, "*", id]
      - says: Nothing is left to be filled in later
        kind: excludes-words
        path: [this, actions]
        words: [TBD, to be determined, to be decided, as needed, as appropriate, and so on]
      - {says: Every workflow that is named exists, kind: exists, path: [this, actions, "*", workflow_id], catalog: workflow}
      - {says: Every tool that is named exists, kind: exists, path: [this, actions, "*", tool_id], catalog: tool}
