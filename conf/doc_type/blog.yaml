name: blog
share: 954
temperature: 0.9
slots:
  tone: [a humorous, a candid, a practical, a reflective, an enthusiastic, an opinionated]
  author: [a student, a single father, a retiree, a nurse on night shifts, a mother of three, a recent immigrant, a freelancer]
  season: [spring, summer, autumn, winter]
categories:
  family:
    terms_request: specific topics of family life, like "moving in with the grandparents"
    patterns:
      - Write {tone} family blog post about {term}.
      - Write a blog post in which {author} tells what {term} taught the family.
      - Write {tone} blog post that answers a reader's question about {term} at home.
  fashion:
    terms_request: specific garments, accessories and styles
    patterns:
      - Write {tone} fashion blog post on wearing {term} in {season}.
      - Write a blog post by {author} about shopping for {term} on a budget.
      - Write {tone} blog post on whether {term} deserves a place in a small wardrobe.
  food:
    terms_request: dishes from cuisines all over the world
    patterns:
      - Write {tone} food blog post about cooking {term} for the first time.
      - Write a blog post by {author} about a memory of {term} and how to make it.
      - Write {tone} blog review of an invented restaurant known for its {term}.
  health:
    terms_request: specific habits of fitness, sleep, diet and mental health, like "walking after dinner"
    patterns:
      - Write a blog post in which {author} reports on a month of {term}.
      - Write {tone} health blog post on common mistakes with {term}.
      - Write {tone} blog post on keeping up {term} through {season}.
  travel:
    terms_request: travel destinations on every continent, famous and little known
    patterns:
      - Write {tone} travel blog post about three days in {term} in {season}.
      - Write a blog post by {author} about a trip to {term} that did not go to plan.
      - Write {tone} blog guide to {term}, with costs and transport.
