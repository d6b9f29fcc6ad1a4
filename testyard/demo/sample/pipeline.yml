x-runtime: &runtime
  setup: python ci/install_runtime.py
  env: {DEMO_LAB: LAB_FOLDER, PYTHONPATH: .runtime, PYTEST_DISABLE_PLUGIN_AUTOLOAD: "1"}
  timeout: 5m

jobs:
  unit:
    <<: *runtime
    pools: [a100, p800, iluvatar]
    cards: 2
    run: python -m pytest --color=yes -v tests/unit
    ignored_tests:
      - {test: test_solve_needs_pivoting, reason: "Divides by zero without pivoting."}
      - {test: test_inverse_of_hilbert_matrix, reason: "Loses too many digits."}
  distributed:
    <<: *runtime
    pools: [a100, p800]
    cards: 4
    run: python -m pytest --color=yes -v tests/distributed

coverage: {sources: [ferrite], patch_target: 75}
