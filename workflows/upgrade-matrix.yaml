description: Rehearse upgrade-test from each version of a list to each newer one. It touches no real cluster.

inputs:
  versions: { type: list, default: ["1.33.4", "1.34.3", "1.35.0"], description: "Two or more, with one of each minor version between them." }
  cluster: { type: string, default: minimal, description: One of the twin's samples. }
  upgrade: { type: workflow, default: upgrade, description: The pipeline to test. }
  at_once: { type: int, default: 2, tunable: true, description: How many pairs to rehearse side by side. }

sequence:
  list:
    steps:
      two_versions:
        uses: core/assert
        with:
          that: ${{ inputs.versions.some(|it| version(`${it}`) != version(`${inputs.versions[0]}`)) }}
          message: "`versions` needs two different versions"
    outputs:  # each once
      versions: >-
        ${{ inputs.versions.map(|it| version(`${it}`))
          .filter(|it, at| inputs.versions.index_of(|other| version(`${other}`) == it) == at) }}
  pairs:
    uses: twin/rehearse
    for_each:
      items: >-
        ${{ steps.list.outputs.versions.reduce(|all, from|
          all + steps.list.outputs.versions.filter(|to| from < to).map(|to| #{ from: from, to: to }), []) }}
      key: ${{ item.from }} to ${{ item.to }}
      concurrency: ${{ inputs.at_once }}
      tolerate: ${{ inputs.versions.len * inputs.versions.len }}  # every pair is tried
    pass: [cluster, item]
    with:
      pipeline: upgrade-test
      through: ${{ steps.list.outputs.versions }}
      inputs:
        upgrade: ${{ inputs.upgrade }}

outputs:
  pairs: ${{ steps.pairs.outputs }}
