name: email
share: 506
min_words: 130
max_words: 260
temperature: 0.8
slots:
  purpose:
    - asks for more time
    - reports a problem and proposes a fix
    - apologizes for a mistake
    - declines a request
    - confirms what a meeting decided
    - disputes a charge
    - announces a change of plan
    - asks for advice on a decision
    - follows up on an unanswered question
    - gives thanks and feedback
  tone: [a formal, a friendly, a firm, an urgent, a diplomatic]
categories:
  roles:
    terms_request: senders and recipients of email, like "a tenant to a landlord"
    term_count: 200
    patterns:
      - Write {tone} email from {term} that {purpose}. Give both people full names.
      - Write an email from {term} that {purpose}, with a subject line, dates and next steps. Give both people full names.
      - Write {tone} reply from {term} that recalls the earlier message and {purpose}. Give both people full names.
