-- The parallel plan as explicit SQL: one partial per score bin, then an exact merge.
WITH data AS (
  SELECT * FROM VALUES (0.5, 0), (0.3, 1), (0.2, 0), (0.8, 1), (0.7, 1) AS t(prob, label)
)
SELECT auc_merge(part) AS auc
FROM (SELECT auc_partial(prob, label) AS part FROM data GROUP BY floor(prob / 0.2));
