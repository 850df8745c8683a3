rules:
  unpinned-uses:
    config:
      policies:
        OWNER/lowercheck: ref-pin # an example cannot name the commit that holds it
        "*": hash-pin
