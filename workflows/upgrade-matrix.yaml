name: upgrade-matrix
description: Rehearse upgrade-test from each version of a list to each newer one. It touches no real cluster.

inputs:
  versions: { type: list, default: ["1.33.4", "1.34.3", "1.35.0"], description: "Two or more, with one of each minor version between them." }
  cluster: { type: string, default: minimal, description: One of the twin's samples. }
  upgrade: { type: workflow, default: upgrade, description: The pipeline to test. }
  at_once: { type: int, default: 2, tunable: true, description: How many pairs to rehearse side by side. }

steps:
  list:
    uses: core/script
    with:
      args:
        versions: ${{ inputs.versions }}
      source: |
        let versions = args.versions.map(|it| version(`${it}`));
        let pairs = [];
        for from in versions {
            for to in versions {
                let name = `${from} to ${to}`;
                if from < to && !pairs.some(|pair| pair.name == name) {
                    pairs.push(#{ name: name, from: from, to: to, through: versions });
                }
            }
        }
        if pairs.is_empty() {
            throw "`versions` needs two different versions";
        }
        pairs

  pairs:
    uses: twin/rehearse
    for_each:
      items: ${{ steps.list.outputs.value }}
      as: pair
      key: ${{ pair.name }}
      concurrency: ${{ inputs.at_once }}
      tolerate: ${{ steps.list.outputs.value.len() }}
    with:
      pipeline: upgrade-test
      cluster: ${{ inputs.cluster }}
      from: ${{ pair.from }}
      to: ${{ pair.to }}
      through: ${{ pair.through }}
      inputs:
        upgrade: ${{ inputs.upgrade }}

outputs:
  pairs: ${{ steps.pairs.outputs }}
