# Your own digest of feeds, pages and directories, which learns from your ratings. See docs/filtering.md.
#
#   1. xpflow run digest.yaml         the first run creates readers/me/, and stops because it has no sources
#   2. List your sources in readers/me/sources.txt. If you like, put example documents, exported
#      bookmarks, a history list or a pack of agents in readers/me/profile/.
#   3. xpflow run digest.yaml         then open results/digest/digest/digest.html
#   4. Press "More like this" or "Less like this", then Save. The next run learns from the saved file.
#
# All persistent state is in the reader's directory, so back that up. --set reader=readers/ana is another reader.
params:
  reader: readers/me
  size: 10
  language: english # or portuguese
  encoding: utf-8 # such as windows-1252, for files and pages that are not UTF-8 and declare no encoding

tasks:
  - id: digest
    builtin: digest
    with: {reader: "{reader}", size: "{size}", language: "{language}", encoding: "{encoding}"}
