name: technical
share: 1028
temperature: 0.6
slots:
  reader: [first-year students, practicing engineers, managers without technical training, researchers from another field]
  angle: [how it works, its trade-offs, how it fails, how it is tested, its cost and scale, its open problems]
categories:
  aerospace:
    terms_request: specific technologies and concepts in aerospace engineering
    patterns:
      - Write a technical article on {term} in aerospace for {reader}, focusing on {angle}.
      - Write a test report on {term} for an invented aircraft or spacecraft, with measurements and conclusions.
      - Explain to {reader} how {term} shapes the design of flight vehicles.
  bioengineering:
    terms_request: specific techniques and devices in bioengineering
    patterns:
      - Write a technical overview of {term} in bioengineering for {reader}, focusing on {angle}.
      - Write a laboratory report on an experiment with {term}, with method, results and limits.
      - Explain to {reader} what it takes to bring {term} from the laboratory into use.
  chemical:
    terms_request: industrial processes and equipment in chemical engineering
    patterns:
      - Write a technical article on {term} in chemical engineering for {reader}, focusing on {angle}.
      - Write a process engineer's memo that proposes an improvement to {term} at an invented plant.
      - Explain to {reader} how plants keep {term} safe and efficient.
  civil:
    terms_request: specific structures, materials and methods in civil engineering
    patterns:
      - Write a technical article on {term} in civil engineering for {reader}, focusing on {angle}.
      - Write an inspection report concerning {term} at an invented site, with findings and recommendations.
      - Write a case study for {reader} of an invented construction project that relied on {term}.
  computer_science:
    terms_request: specific algorithms, data structures, protocols and system designs in computer science
    patterns:
      - Explain {term} to {reader} in prose, without code, focusing on {angle}.
      - Write a design note, without code, on why a software team chose {term} over an alternative.
      - Write the postmortem of an invented software incident that involved {term}.
  nanotechnology:
    terms_request: specific materials, instruments and methods in nanotechnology
    patterns:
      - Write a technical article on {term} for {reader}, focusing on {angle}.
      - Write a research note on an invented nanoscale experiment with {term}, with its measurements.
      - Explain to {reader} where {term} is used and why the nanoscale matters there.
