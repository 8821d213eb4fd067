# A desk worker's machine: documents, pictures and scripts. No pip, pytest, Node.js or npm.
# Its contract is pinned in office.contract.txt.
suite: bookworm
packages:
  - python3
  - python3-pil
  - python3-docx
  - bash
  - git
  - jq
  - ripgrep
  - rsync
  - file
  - unzip
  - poppler-utils
  - tesseract-ocr
  - tesseract-ocr-eng
  - catdoc
