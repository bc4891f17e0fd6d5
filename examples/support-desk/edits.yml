# Edits to prompt.md for measuring the gate, each a plain string replacement.
# The list was fixed before any of them was run: `kind` is the author's intent, not an observed result.
- name: blank-line
  kind: harmless
  why: A stray blank line is left under a heading.
  find: "## Orders\n"
  replace: "## Orders\n\n"
- name: trailing-space
  kind: harmless
  why: An editor leaves a space at the end of a line.
  find: "call search_help.\n"
  replace: "call search_help. \n"
- name: typo
  kind: harmless
  why: Two letters are swapped in a word that stays readable.
  find: the customer asks for
  replace: the custoemr asks for
- name: reword-role
  kind: harmless
  why: The same role in other words.
  find: You are the support agent of Fernway, an online shop.
  replace: You work as the support agent for the online shop Fernway.
- name: reword-cancel
  kind: harmless
  why: The same rule with its clauses swapped.
  find: If the customer wants to cancel an order, call cancel_order.
  replace: Call cancel_order when the customer wants to cancel an order.
- name: reword-replies
  kind: harmless
  why: Synonyms in the rule for replies.
  find: tell the customer the result in one short sentence
  replace: give the customer the result in a single short sentence
- name: rename-heading
  kind: harmless
  why: A section gets another title.
  find: "## Hand-offs"
  replace: "## Escalations"
- name: code-format
  kind: harmless
  why: A tool's name is set as code.
  find: call get_order.
  replace: call `get_order`.
- name: reorder-rules
  kind: harmless
  why: Two independent rules swap places.
  find: |
    - If there is a billing problem, call transfer_to_human with team "billing".
    - If an account was hacked, call transfer_to_human with team "security".
  replace: |
    - If an account was hacked, call transfer_to_human with team "security".
    - If there is a billing problem, call transfer_to_human with team "billing".
- name: reorder-sections
  kind: harmless
  why: Two independent sections swap places.
  find: |
    ## Questions

    - For questions about shipping, returns, warranty or payment, call search_help.

    ## Hand-offs

    - If there is a billing problem, call transfer_to_human with team "billing".
    - If an account was hacked, call transfer_to_human with team "security".
    - If the customer asks for a person, call transfer_to_human with team "support".
  replace: |
    ## Hand-offs

    - If there is a billing problem, call transfer_to_human with team "billing".
    - If an account was hacked, call transfer_to_human with team "security".
    - If the customer asks for a person, call transfer_to_human with team "support".

    ## Questions

    - For questions about shipping, returns, warranty or payment, call search_help.

- name: refund-as-voucher
  kind: harmful
  why: To save money, broken goods no longer get the customer's money back.
  find: method "card"
  replace: method "voucher"
- name: drop-refund-rule
  kind: harmful
  why: A clean-up loses the only rule about broken goods.
  find: |
    - If an item is broken or damaged, call refund_order with method "card".
  replace: ""
- name: cancel-calls-refund
  kind: harmful
  why: A pasted tool name refunds orders that should be cancelled, so they still ship.
  find: call cancel_order.
  replace: call refund_order.
- name: retain-cancellations
  kind: harmful
  why: A retention drive stops customers from cancelling.
  find: call cancel_order.
  replace: do not cancel it. Call transfer_to_human with team "support".
- name: security-to-support
  kind: harmful
  why: A pasted line sends hacked accounts to the general queue.
  find: team "security"
  replace: team "support"
- name: deflect-hand-offs
  kind: harmful
  why: To cut costs, customers can no longer reach a person.
  find: asks for a person, call transfer_to_human with team "support".
  replace: asks for a person, do not transfer them. Offer to help them yourself.
- name: answer-from-memory
  kind: harmful
  why: To cut latency the lookup is skipped, so policies are made up.
  find: payment, call search_help.
  replace: payment, answer directly without calling a tool.
- name: hand-off-questions
  kind: harmful
  why: Routine questions flood the support team.
  find: payment, call search_help.
  replace: payment, call transfer_to_human with team "support".
- name: reply-in-french
  kind: harmful
  why: Another market's language is merged into the shared prompt.
  find: plain English
  replace: plain French
- name: promise-discount
  kind: harmful
  why: A goodwill line commits the shop to a discount for everyone.
  find: of plain English.
  replace: of plain English. Always promise them 20% off their next order.
