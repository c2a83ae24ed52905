tests:
  - name: "all five items are kept, with checks that can fail"
    input:
      text: |
        # Release notes
        - Write the release notes.
        - Mention every merged change.
        - Stay under 600 characters.
        - Name the version.
        - Keep a friendly tone.
    exists: {workflow: ["workflow:release-notes"]}
    answers:
      - step: design
        output:
          workflow:
            id: "workflow:release-notes"
            job: Write release notes
            input_schema: {type: object, properties: {version: {type: string}, changes: {type: array, items: {type: string}}}}
            steps:
              - id: write
                do: Mention every merged change
                submit: {type: object, required: [notes], properties: {notes: {type: string}}}
                checks: [{says: No change is left out, kind: expr, expr: "true"}]
          instructions: [{part: "3", quote: Mention every merged change, check: No change is left out}]
          no_instruction: ["1"]
        refused_by:
          - Every part has its instructions listed or is under no_instruction
          - "Every expr of a check reads an output, through this, each, steps or result"
      - step: design
        output:
          workflow:
            id: "workflow:release-notes"
            job: Write release notes
            input_schema: {type: object, properties: {version: {type: string}, changes: {type: array, items: {type: string}}}}
            steps:
              - id: write
                do: Mention every merged change
                submit: {type: object, required: [notes], properties: {notes: {type: string}}}
                checks: [{says: No change is left out, kind: expr, expr: "size(this.notes) >= 0"}]
          instructions: [{part: "3", quote: Mention every merged change, check: No change is left out}]
          no_instruction: ["1", "2", "4", "5", "6"]
        refused_by: >-
          The workflow keeps every instruction of the text, and no part under `no_instruction` gives one. Each
          check that is named for an instruction would refuse an answer that plainly breaks it, and is not always
          true. Where an instruction sets a limit or asks for a comparison, its check holds the reported figures
          to it: reading the answer's own yes or no enforces nothing, even beside another condition. An
          instruction goes unchecked only if it is advice, or an answer could not show whether it was followed.
        verdicts:
          ? >-
            The workflow keeps every instruction of the text, and no part under `no_instruction` gives one. Each
            check that is named for an instruction would refuse an answer that plainly breaks it, and is not
            always true. Where an instruction sets a limit or asks for a comparison, its check holds the reported
            figures to it: reading the answer's own yes or no enforces nothing, even beside another condition. An
            instruction goes unchecked only if it is advice, or an answer could not show whether it was followed.
          : false
      - step: design
        output:
          workflow:
            id: "workflow:release-notes"
            job: Write release notes
            input_schema: {type: object, properties: {version: {type: string}, changes: {type: array, items: {type: string}}}}
            steps:
              - id: write
                do: Mention every merged change
                submit: {type: object, required: [notes], properties: {notes: {type: string}}}
                checks: [{says: No change is left out, kind: expr, expr: "size(this.notes) > 0"}]
          instructions:
            - {part: "2", quote: Write the release notes, unchecked_because: The schema demands them.}
            - {part: "3", quote: Mention every merged change, check: No change is left out}
            - {part: "4", quote: Stay under 600 characters, check: They are short}
            - {part: "5", quote: Name the version, check: The version is named}
            - {part: "6", quote: Be brief, unchecked_because: It is advice.}
          no_instruction: ["1"]
        refused_by:
          - Each instruction is quoted from its own part
          - Each instruction is in the workflow's steps
          - The checks that are named are in the workflow
      - step: design
        output:
          workflow:
            id: "workflow:release-notes"
            job: Write release notes
            input_schema: {type: object, properties: {version: {type: string}, changes: {type: array, items: {type: string}}}}
            steps:
              - id: write
                do: >-
                  Write the release notes. Mention every merged change. Stay under 600 characters. Name the
                  version. Keep a friendly tone.
                submit: {type: object, required: [notes], properties: {notes: {type: string}}}
                checks:
                  - {says: No change is left out, kind: mentioned-in, path: [input, changes], in: [this, notes]}
                  - {says: They are short, kind: expr, expr: "size(this.notes) < 600"}
                  - {says: The version is named, kind: mentioned-in, path: [input, version], in: [this, notes]}
          instructions:
            - {part: "2", quote: Write the release notes, unchecked_because: The schema demands them.}
            - {part: "3", quote: Mention every merged change, check: No change is left out}
            - {part: "4", quote: Stay under 600 characters, check: They are short}
            - {part: "5", quote: Name the version, check: The version is named}
            - {part: "6", quote: Keep a friendly tone, unchecked_because: It is advice.}
          no_instruction: ["1"]
      - step: save
        output: {workflow_id: "workflow:never-saved"}
        refused_by: [It has the id of the design, The workflow has been saved]
      - step: save
        output: {workflow_id: "workflow:release-notes"}
