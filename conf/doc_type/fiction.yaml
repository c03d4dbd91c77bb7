name: fiction
share: 1121
min_words: 220
max_words: 380
temperature: 0.9
slots:
  voice: [in the first person, in the third person, in the present tense, as a letter, mostly in dialogue]
  ending: [a happy ending, a twist, a bittersweet ending, a costly victory, a quiet ending]
  hero: [a retired teacher, a young apprentice, two estranged sisters, a disgraced officer, a night-shift worker, a reluctant heir, an old mechanic]
  lesson: [sharing, honesty, patience, asking for help, being brave, saying sorry, trying again]
categories:
  adventure:
    terms_request: remote or dangerous settings for an adventure, like "a flooded salt mine"
    patterns:
      - Write a complete adventure story about {hero} in {term}, with {ending}.
      - Tell {voice} the story of a rescue in {term}.
      - Write a short story {voice} about an expedition to {term} that goes wrong.
  fantasy:
    terms_request: original magical objects, creatures and places, like "a loom that weaves weather"
    patterns:
      - Write a complete fantasy story about {hero} and {term}, with {ending}.
      - Tell {voice} the legend of {term}.
      - Write a fantasy story in which two rivals both need {term}. Give it {ending}.
  children:
    terms_request: characters for children's stories, like "a hedgehog who hates naps"
    patterns:
      - Write a children's story in which {term} learns about {lesson}.
      - Write a bedtime story about {term}, told {voice}.
      - Write a funny fable about {term} and a new neighbor. Its theme is {lesson}.
  mystery:
    terms_request: puzzling events that open a mystery, like "a violin missing from a locked room"
    patterns:
      - Write a mystery story in which {hero} explains {term}. Reveal the solution.
      - Tell {voice} how a detective solves the case of {term}.
      - Write a whodunit about {term}, with three suspects and {ending}.
  space:
    terms_request: premises for stories set in space, like "a supply ship arriving forty years late"
    patterns:
      - Write a complete science fiction story about {term}, with {ending}.
      - Tell {voice} how the crew of a starship faces {term}.
      - Write a story about {hero} far from Earth. It begins with {term}.
  thriller:
    terms_request: tense situations that open a thriller, like "a swapped suitcase on a night train"
    patterns:
      - Write a short thriller about {hero} and {term}, with {ending}.
      - Write a suspense story {voice} that starts with {term} and is over within an hour.
      - Write a thriller in which {term} exposes a betrayal. Give it {ending}.
