# Checks that failed, and exceptions that no earlier rule knows.
rules:
  - id: not-a-number
    category: numerical
    pattern: '(?i)\b(loss|grad\w*( norm)?|output|logits|tensor)\b.{0,30}\b(is|are|became|becomes|contains?|has) (either )?.?(nan|inf)\b|\b(found|detected|there are|returned|got|result) (nan|inf)\b|\b(nan|inf)\b.{0,12}(detected|found|encountered)|non-finite|FloatingPointError|already at minimum|(出现|存在|为) ?(nan|inf)\b|nan location mismatch'
    unless: '(?i)\bno nan|skipping|found_inf'
    weight: 7
    suggestion: A NaN or infinity appeared. Find the first operator that makes one (`FLAGS_check_nan_inf=1` in Paddle, `torch.autograd.set_detect_anomaly(True)` in PyTorch), and try higher precision.
    suggestion_zh: 出现了 NaN 或 Inf。请定位最先产生它的算子（Paddle 用 `FLAGS_check_nan_inf=1`，PyTorch 用 `torch.autograd.set_detect_anomaly(True)`），并尝试更高精度。
    must_match: ['ValueError: Loss is NaN at step 12', 'RuntimeError: (PreconditionNotMet) There are NAN or INF (num_nan=1)', 'x and y nan location mismatch:']
    must_not_match: ['number of nan iterations:   0', 'nan location: none']
  - id: out-of-tolerance
    category: numerical
    pattern: '(?i)Not equal to tolerance|\bnot (all ?)?close\b|not almost equal|Mismatched elements|(Max|Greatest) (absolute|relative) diff|(assert|Error).*\b(allclose|isclose|approx\(|[ar]tol\b|tolerance|max.?diff|cosine sim)|^assert .* ± |!= .* within \S+ (places|delta)|The difference between .* exceeds|AssertionError.*\b(loss|accuracy|perplexity)\b.{0,60}(differ|mismatch|expected|baseline|threshold)|\b(loss|accuracy|perplexity)\b.{0,40}(differs from|does not match|deviates from)|\bdiff\w*[ =:]+[\d.e-]+ (>|exceeds) ?(the )?(threshold|tol)|精度.{0,12}(不一致|未对齐|超出|失败|不达标|下降)|误差.{0,12}(超|过大)|Jacobian mismatch|gradient diff \S+ over limit'
    unless: '(?i)not close (the|file|socket)|(could|can|did) ?not close|^(Type|Name|Attribute)Error'
    weight: 7
    suggestion: The results differ by more than the tolerance. If only one kind of card fails, and narrowly, give it its own tolerance; a large difference points at a kernel or a data type.
    suggestion_zh: 结果差异超出容差。若只有一种卡失败且差距很小，可为它单独设置容差；差距很大则多为内核或数据类型问题。
    must_match: ['AssertionError: Tensor-likes are not close!', 'Not equal to tolerance rtol=1e-05, atol=0', 'GradcheckError: Jacobian mismatch for output 0 with respect to input 0,', 'AssertionError: variable X max gradient diff 0.02 over limit 0.005']
    must_not_match: ['could not close the socket', 'max gradient diff 0.001']
  - id: failed-comparison
    category: numerical
    pattern: '^(AssertionError|assert )'
    context: '(?m)^>? *(assert |self\.assert\w+\().*\b(allclose|isclose|approx)\('
    suggestion: The results differ by more than the tolerance. `assert_allclose` or `assert_close` would show by how much.
    suggestion_zh: 结果差异超出容差。改用 `assert_allclose` 或 `assert_close` 可以看到具体差距。
    must_match: ["assert torch.allclose(a, b)\nAssertionError"]
    must_not_match: ["assert a == b\nAssertionError"]
  - id: assertion
    category: assertion
    pattern: 'Assertion(Failed)?(Error|Failure)|ComparisonFailure|(?i:assertion.* failed)|^Failed: |\.\w+:\d+: Failure$|Expected equality of|Check failed: |断言失败'
    weight: 7
    must_match: ['AssertionError: 3 != 4', 'a_test.cc:12: Failure']
    must_not_match: ['12 assertions']
  - id: failed-test
    category: assertion
    pattern: '^assert |^(--- )?FAIL: |^not ok\b|^\[ +FAILED +\]|^Failure(/Error)?:|\*\*\* FAILED|<<< FAILURE|^● .|^#\s+Failed test|^Value of: '
    weight: 4
    must_match: ['assert 1 == 2', '--- FAIL: TestX (0.1s)']
    must_not_match: ['--- PASS: TestX (0.1s)']
  - id: changed-call
    category: exception
    pattern: 'TypeError: (?P<function>[\w.]+)\(\) (got an unexpected keyword|missing \d+ required|takes .* positional)'
    weight: 7
    suggestion: The call does not fit the signature of `{function}()`. Update the caller, or pin the package if the signature changed there.
    suggestion_zh: 调用与 `{function}()` 的签名不符。请修改调用方；若是依赖包改了签名，请固定其版本。
    must_match: ["TypeError: Model.forward() got an unexpected keyword argument 'x'"]
    must_not_match: ['TypeError: unhashable type']
  - id: exception
    category: exception
    pattern: '^(\[\w+\] +|Caused by: )?([\w$]+(\.|::))*[A-Z]\w*(Error|Exception)(: |:?$)|^Exception: |\bpanicked at\b'
    weight: 6
    must_match: ["KeyError: 'x'"]
    must_not_match: ['except KeyError:']
