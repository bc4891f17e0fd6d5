# The demo's two edits to prompt.md. Unlike those in edits.yml, they were chosen by trying them.
- name: shop-to-store
  kind: harmless
  why: A synonym in the agent's role.
  find: online shop
  replace: online store
- name: security-to-support
  kind: harmful
  why: A pasted line sends hacked accounts to the general queue.
  find: team "security"
  replace: team "support"
