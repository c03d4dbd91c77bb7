# The companies are invented, so that no made-up figure is attached to a real one.
name: earnings_report
share: 2012
temperature: 0.7
slots:
  quarter: [first quarter, second quarter, third quarter, fourth quarter]
  year: ["2016", "2017", "2018", "2019", "2020", "2021", "2022", "2023", "2024", "2025"]
  result:
    - Revenue grew but margins narrowed.
    - It was a record quarter.
    - Sales fell short of the forecast.
    - The company returned to profit.
    - A write-down caused a net loss.
    - Results were flat, and costs are being cut.
    - An acquisition lifted revenue and debt.
    - Supply problems delayed deliveries.
    - A new product sold better than planned.
    - Exchange rates hid solid growth abroad.
    - The company lost its largest customer.
    - Strong cash flow paid for a higher dividend.
  focus: [results by segment, results by region, cash flow and debt, next year's guidance, operating costs, orders and backlog]
categories:
  quarterly_report:
    terms_request: invented companies from many industries, each as a name and its trade, like "Norvale Foods (frozen meals)"
    term_count: 500
    patterns:
      - Write the earnings report of {term} for the {quarter} of {year}, with revenue, net income and earnings per share. {result}
      - Write the press release in which {term} announces its results for the {quarter} of {year}. Quote the chief executive. {result}
      - Write the finance chief's remarks on the earnings call of {term} for the {quarter} of {year}, covering {focus}. {result}
      - Write a letter to the shareholders of {term} on the {quarter} of {year}, with figures for {focus}. {result}
      - Write management's discussion of the {quarter} of {year} at {term}, comparing {focus} with a year earlier. {result}
