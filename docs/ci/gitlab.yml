.kernelgate:
  image: debian:12
  variables:
    CASES: kernels/cases.json
    KERNELGATE_SOURCE: third_party/kernelgate
    GIT_DEPTH: "0"
    GIT_SUBMODULE_STRATEGY: normal
  before_script:
    - '"$KERNELGATE_SOURCE/scripts/setup" build'
    - '"$KERNELGATE_SOURCE/scripts/build"'
    - export PATH="$PWD/$KERNELGATE_SOURCE/build:$PATH"
  artifacts:
    when: always
    paths: [report.json, "*.html"]
    reports:
      junit: report.xml

kernel-gate:
  extends: .kernelgate
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - kernelgate gate "$CASES" --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA" -o report.json --junit report.xml --html report.html

kernel-sweep:
  extends: .kernelgate
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  resource_group: kernel-sweep
  cache:
    key: kernel-nights
    paths: [nights]
    when: always
  script:
    - status=0
    - kernelgate sweep "$CASES" -o report.json --junit report.xml --html sweep.html || status=$?
    - mkdir -p nights
    - last=$(find nights -name '*.json' | sort | tail -n 1)
    - cp report.json "nights/$(date -u +%Y%m%dT%H%M%S.%N).json"
    - kernelgate history nights --html trends.html
    - if [ -n "$last" ]; then kernelgate diff "$last" report.json --html diff.html; fi
    - exit "$status"
