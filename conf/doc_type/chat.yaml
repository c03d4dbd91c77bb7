name: chat
share: 1138
min_words: 140
max_words: 300
temperature: 0.9
slots:
  friends: [two old school friends, two roommates, three coworkers who are friends, two retired neighbors, two new parents, three students]
  mood: [playful, tense at first, hurried, warm, skeptical, excited]
  ending: [a firm plan, a compromise, a polite refusal, a change of mind, a question left open]
  aircraft: [an airliner, a small training plane, a cargo jet, a medical helicopter, a business jet, a regional turboprop]
  weather: [in clear weather, in fog, at night, in a strong crosswind, in snow, near a thunderstorm]
categories:
  friends:
    share: 2
    terms_request: specific everyday matters that friends talk over, like "splitting the cost of a trip"
    term_count: 200
    patterns:
      - Write a chat between {friends} about {term}. The mood is {mood}. Begin each line with the speaker's first name.
      - Write text messages between {friends} about {term}, ending in {ending}. Begin each line with the sender's first name.
      - Write a phone call in which {friends} disagree about {term}. Begin each line with the speaker's first name.
  two_roles:
    share: 2
    terms_request: pairs of roles who talk to each other, like "a student and a teacher"
    term_count: 200
    patterns:
      - Write a conversation between {term} about one specific problem, ending in {ending}. Begin each line with the speaker.
      - Write the first meeting of {term} as a dialogue. The mood is {mood}. Begin each line with the speaker.
      - Write a dialogue in which {term} clear up a misunderstanding. The mood is {mood}. Begin each line with the speaker.
  pilot_and_tower:
    terms_request: routine and unusual situations that pilots and air traffic controllers handle, like "a bird strike"
    term_count: 100
    patterns:
      - "Write the radio exchange between the tower and the pilot of {aircraft} {weather}. The situation: {term}."
      - Write a transcript, with call signs and readbacks, in which a controller guides {aircraft} through {term}.
      - Write a dialogue between a tower and two pilots {weather}, one of whom reports {term}.
