# A fictional manufacturer in three countries, with hourly and monthly staff.
name: company
title: Pay audit 2026
input: company-2026-06.csv
pay_period: year                  # every result is in euros a year
currency: EUR
exchange_rates: {SEK: 0.089, GBP: 1.16}
full_time_hours: 40
columns:
  id: employee_id
  entity: legal_entity
  value: base_pay                 # an hourly rate or a month's pay, in the row's currency
  pay_basis: pay_basis
  currency: currency
  hours: weekly_hours
  group: sex
  category: job_code
  category_label: job_title
  job_value: job_points           # from a job evaluation, to compare work of equal value
  variable:
    - {column: monthly_overtime, period: month}
    - {column: annual_bonus, period: year}
  factors:
    - {column: hire_date, type: years_since}
    - {column: rating, type: number}
  attributes: [manager]
