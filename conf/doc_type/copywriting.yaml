name: copywriting
share: 293
min_words: 130
max_words: 260
temperature: 0.9
slots:
  audience: [busy parents, students, small businesses, retirees, outdoor enthusiasts, first-time buyers, professionals]
  tone: [playful, luxurious, plain-spoken, bold, reassuring]
categories:
  product:
    terms_request: specific consumer products and services, without brand names
    patterns:
      - Write a {tone} product description for an invented brand of {term}, aimed at {audience}.
      - Write a landing page that sells {term} to {audience}. Invent the brand, features and price.
      - Write a {tone} launch announcement for an invented brand of {term}, with an introductory offer.
      - Write a {tone} magazine advertisement for {term}, built on a customer's story. Invent the brand.
