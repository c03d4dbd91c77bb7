name: medical
share: 1328
temperature: 0.6
slots:
  age_group: [a teenage, a young adult, a middle-aged, an elderly]
  course: [that went as planned, that was done as an emergency, with a minor complication, that took longer than expected]
  setting: [a family practice, an emergency department, a specialist clinic, a hospital ward, a video consultation]
  history: [no earlier illness, type 2 diabetes, high blood pressure, a penicillin allergy, asthma, a history of smoking]
  reader: [a newly diagnosed patient, a family caregiver, a nursing student, a medical student, a general reader]
categories:
  operative_note:
    terms_request: surgical operations from all specialties
    patterns:
      - "Write an operative note for {age_group} patient who had this operation: {term}. Give indication, findings and technique."
      - Write the surgeon's report of an operation ({term}) {course}, on {age_group} patient with {history}.
      - Write a postoperative note for {age_group} patient after {term}, with blood loss, condition and orders.
  diagnosis_note:
    terms_request: conditions that doctors diagnose, both acute and chronic
    patterns:
      - Write a diagnosis note from {setting} for {age_group} patient found to have {term}.
      - Write a SOAP note for {age_group} patient with {history} whose symptoms point to {term}.
      - Write a consultant's letter that explains how {term} was confirmed in {age_group} patient and what was ruled out.
  treatment_plan:
    terms_request: illnesses and injuries that need weeks or months of treatment
    patterns:
      - Write a treatment plan for {age_group} patient with {term}, with goals, medication and follow-up.
      - Write discharge instructions for {age_group} patient with {history} who was treated for {term}.
      - Write a revised care plan from {setting} for a patient whose {term} did not respond to the first treatment.
  disease:
    terms_request: diseases, from common to rare
    patterns:
      - Explain the causes, symptoms and treatment of {term} to {reader}.
      - Describe for {reader} how {term} is detected and how it usually progresses.
      - Write a leaflet for {reader} on the risk factors and complications of {term}.
  body_part:
    terms_request: organs, bones, muscles, nerves and glands of the human body
    patterns:
      - Explain the structure and function of the {term} to {reader}.
      - Describe for {reader} what can go wrong with the {term} and how doctors examine it.
      - Explain to {reader} how the {term} develops and changes with age.
  medicine:
    terms_request: generic names of medicines from different drug classes
    patterns:
      - Explain to {reader} what {term} is for, how it works and its side effects.
      - Write a leaflet on {term} for {reader}, with precautions and interactions.
      - Describe for {reader} when doctors choose {term} over its alternatives.
