# Do these invented loan decisions disadvantage applicants of 25 or less, and what does a repair cost?
kind: repair
name: loans
title: Loan decisions by age
input: loans.csv
id: application
protected: {column: age, at_most: 25}
features: [income, years_in_job, credit_score, debt_ratio, housing]
outcome: {column: decision, favourable: approved}
level: auto
