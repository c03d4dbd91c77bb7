# The celebrities are invented, so that no rumor is attached to a real person.
name: gossip
share: 551
min_words: 160
max_words: 300
temperature: 0.9
slots:
  story:
    - a secret wedding
    - a feud with a co-star
    - a surprise comeback
    - a very public breakup
    - an extravagant birthday party
    - a red carpet mishap
    - the sale of a mansion
    - a walkout during an interview
    - a rumored new romance
    - a sudden change of career
    - a quarrel with a manager
    - an anonymous good deed
  tone: [a breathless, a snarky, an affectionate, a mock-serious]
categories:
  magazine:
    terms_request: invented celebrities who resemble no real person, each as a line of work and a name, like "pop singer Tamsin Orlow"
    term_count: 250
    patterns:
      - Write {tone} gossip magazine piece about the fictional {term} and {story}. Name no real people.
      - Write a tabloid exclusive in which insiders tell of {story} involving the fictional {term}. Name no real people.
      - Write {tone} gossip column in which the fictional {term} answers talk of {story}. Name no real people.
