name: history
share: 1003
temperature: 0.6
slots:
  angle: [its causes, how it unfolded, its consequences, the people who led it, how ordinary people lived through it, how it is remembered]
  form: [a textbook section, a museum panel, a magazine article, a short lecture, an essay]
categories:
  africa_and_middle_east:
    terms_request: well-documented historical events of African and Middle Eastern countries, each with its country in parentheses
    term_count: 200
    patterns: &patterns
      - Write {form} about {term}, focusing on {angle}.
      - Give an account of {term} in order of time, with names and dates, as {form}.
      - Write {form} that explains how {term} changed its country.
      - Write {form} on what historians agree and disagree about concerning {term}.
  americas:
    terms_request: well-documented historical events of countries in the Americas, each with its country in parentheses
    term_count: 200
    patterns: *patterns
  asia_and_pacific:
    terms_request: well-documented historical events of Asian and Pacific countries, each with its country in parentheses
    term_count: 200
    patterns: *patterns
  europe:
    terms_request: well-documented historical events of European countries, each with its country in parentheses
    term_count: 200
    patterns: *patterns
