# The conda package, for rattler-build. It has the files of the archive that portable.sh has staged, so it installs
# beside any versions of the libraries.
package:
  name: xpflow
  version: ${{ env.get("XPFLOW_VERSION") }}

source:
  path: ${{ env.get("XPFLOW_STAGING_DIRECTORY") }}
  use_gitignore: false

build:
  script: cp -a bin lib share "$PREFIX"
  dynamic_linking:
    binary_relocation: false
  prefix_detection:
    ignore: true

requirements:
  run:
    - __glibc >=2.28

about:
  summary: Workflow engine for reproducible experiments
