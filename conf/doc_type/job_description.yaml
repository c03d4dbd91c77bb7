name: job_description
share: 207
min_words: 160
max_words: 300
temperature: 0.7
slots:
  level: [an entry-level, an experienced, a senior, a part-time, a temporary]
  employer: [a family business, a start-up, a multinational, a public agency, a charity]
categories:
  occupation:
    terms_request: occupations in trades, care, offices, science, transport and the arts
    patterns:
      - Write a job description for {level} {term} at {employer}, with duties and requirements. Invent the employer's name.
      - Write a job advertisement for {level} {term}, with pay, hours and benefits. Invent the employer and the town.
      - Write a posting in which {employer} describes a typical week of the {term} it wants to hire. Invent its name.
