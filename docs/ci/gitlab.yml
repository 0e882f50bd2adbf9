# Two jobs, kernel-gate and kernel-sweep, in the stage `test` unless you give them another.
# Include this file, and set these variables:
#   KERNELGATE_CASES     case files, separated by spaces
#   KERNELGATE_PACKAGE   the path or URL of a wheel or a tarball; or else
#   KERNELGATE_SOURCE    the submodule that holds kernelgate's source, which is built once and cached
#   KERNELGATE_OPTIONS   further options for gate or sweep, if any
#   KERNELGATE_HISTORY   a lasting folder for earlier nights, if the runners share no cache
.kernelgate:
  image: buildpack-deps:bookworm
  variables:
    GIT_SUBMODULE_STRATEGY: normal
  cache:
    - &kernelgate-build { key: kernelgate-build, paths: [.kernelgate], when: always }
  before_script:
    - |
      if [ -n "$KERNELGATE_PACKAGE" ]; then
        folder=$(mktemp -d)
        case $KERNELGATE_PACKAGE in
          *://*) curl --fail --silent --show-error --location -o "$folder/package" "$KERNELGATE_PACKAGE" ;;
          *) cp -- "$KERNELGATE_PACKAGE" "$folder/package" ;;
        esac
        case $KERNELGATE_PACKAGE in
          *.whl | *.whl\?*) unzip -q "$folder/package" -d "$folder"; bin=$(echo "$folder"/*.data/data/bin) ;;
          *) tar -xzf "$folder/package" -C "$folder"; bin=$(echo "$folder"/*/bin) ;;
        esac
      else
        bin=$("${KERNELGATE_SOURCE:?set it, or KERNELGATE_PACKAGE}/scripts/cached-build" .kernelgate)
      fi
      export PATH="$bin:$PATH"
  artifacts:
    when: always
    paths: [kernelgate-results]
    reports:
      junit: kernelgate-results/report.xml

kernel-gate:
  extends: .kernelgate
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - |
      # A merged result holds the target branch as it is now.
      base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}
      set -- $KERNELGATE_CASES; set -f
      kernelgate gate "$@" --base "$base" --fetch $KERNELGATE_OPTIONS -o kernelgate-results/report.json \
        --junit kernelgate-results/report.xml --html kernelgate-results/report.html

kernel-sweep:
  extends: .kernelgate
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  resource_group: kernel-sweep
  cache:
    - *kernelgate-build
    - { key: "kernelgate-nights-$CI_COMMIT_REF_SLUG", paths: [nights], when: always }
  script:
    - |
      status=0
      set -- $KERNELGATE_CASES; set -f
      kernelgate sweep "$@" --history "${KERNELGATE_HISTORY:-nights}" $KERNELGATE_OPTIONS \
        -o kernelgate-results/report.json --junit kernelgate-results/report.xml \
        --html kernelgate-results/report.html || status=$?
      kernelgate history "${KERNELGATE_HISTORY:-nights}" --html kernelgate-results/trends.html || true
      exit "$status"
