inputs:
  template_dir: { type: path, optional: true, tunable: true, description: The generator's output for that version; without it the generator is run. }
  generator: { type: path, optional: true, tunable: true, description: The program; by default aks-engine-azurestack or aks-engine on the PATH. }
