# One month's pay, in kronor, at an invented Swedish state agency.
name: staff
title: Pay audit of the agency
input: payroll.csv
pay_period: month
currency: SEK

columns:
  id: employee_id
  value: monthly_salary           # what is really paid; `fte` makes it comparable
  group: sex
  category: besta
  fte: fte
  hours: weekly_hours
  variable: [on_call, overtime]
  factors: [tenure_years]         # a legitimate reason for pay to differ

code: besta                       # four positions name the category, and three its pool
groups:
  women: [F]
  men: [M]

method:
  name: pooled                    # equal pay at every rank; the default is calibrated
pairs: true
