name: news
share: 1051
temperature: 0.7
slots:
  outlet: [a wire service, a local newspaper, a national daily, a public radio website, a weekly magazine]
  place: [a coastal town, a capital city, a farming region, a former mining town, a fast-growing suburb, an island community]
categories:
  arts:
    terms_request: news topics in music, theater, film, books and the visual arts, like "a forged painting"
    patterns:
      - Write an arts news article for {outlet} about {term}. Invent the people involved.
      - Report on {term} in {place}, quoting an invented artist and a critic.
      - Write a culture story for {outlet} on a dispute over {term}. Invent the people involved.
  environment:
    terms_request: specific environmental news topics, like "wetland restoration"
    patterns:
      - Write a news article for {outlet} about {term} in {place}.
      - Report for {outlet} on a new study of {term}, with figures. Invent the researchers.
      - Write a news story on how residents and businesses of {place} are responding to {term}.
  health:
    terms_request: specific public health news topics, like "a shortage of night nurses"
    patterns:
      - Write a health news article for {outlet} about {term}. Invent the people quoted.
      - Report on how {place} is dealing with {term}, through one family's experience.
      - Write a news story for {outlet} on an invented survey about {term}, with its findings and limits.
  investing:
    terms_request: specific news topics in markets and investing, like "falling copper prices"
    patterns:
      - Write a market report for {outlet} about {term}, with figures. Invent the firms and analysts.
      - Write a news analysis for {outlet} of what {term} means for small investors.
      - Report for {outlet} on two invented fund managers who disagree about {term}.
  politics:
    terms_request: policy questions that councils and parliaments debate, like "rent control"
    patterns:
      - Write a balanced news article for {outlet} on a vote about {term}. Invent the politicians.
      - Report on a public hearing about {term} in {place}, quoting invented speakers on both sides.
      - Write a news story on an election in {place} that turned on {term}. Invent the candidates.
