name: encyclopedia
share: 642
temperature: 0.5
slots:
  work: [a general encyclopedia, a school encyclopedia, a specialist reference work, an online encyclopedia]
categories:
  animals:
    terms_request: animal species, including birds, fish, reptiles and invertebrates
    patterns:
      - Write the entry on the {term} for {work}, covering appearance, habitat and diet.
      - Write an article for {work} on the behavior and life cycle of the {term}.
      - Write an article for {work} on the range of the {term} and its relation to humans.
  books:
    terms_request: well-known books from many countries and centuries, each as "title by author"
    patterns:
      - Write the entry on the book {term} for {work}, covering its content and themes.
      - Write an article for {work} on how the book {term} was written and received.
      - Write an article for {work} on the style and influence of the book {term}.
  buildings:
    terms_request: notable buildings and monuments around the world
    patterns:
      - Write the entry on {term} for {work}, covering its history and architecture.
      - Write an article for {work} on the design and construction of {term}.
      - Write an article for {work} on how {term} has been used and preserved.
  people:
    terms_request: notable scientists, artists, explorers and leaders who are no longer living
    patterns:
      - Write a biography of {term} for {work}.
      - Write an article for {work} on the achievements and legacy of {term}.
      - Write an article for {work} on the early life and career of {term}.
  aircraft:
    terms_request: civil and military aircraft models of all eras
    patterns:
      - Write the entry on the {term} for {work}, covering development and design.
      - Write an article for {work} on the service history of the {term}.
      - Write an article for {work} on the variants and performance of the {term}.
  films:
    terms_request: well-known films from many countries and decades, each with its year
    patterns:
      - Write the entry on the film {term} for {work}, covering plot and cast.
      - Write an article for {work} on the making of the film {term}.
      - Write an article for {work} on the reception and influence of the film {term}.
