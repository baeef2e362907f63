UPDATE sqlite_sequence SET seq = seq + 1 WHERE name = '_segment' RETURNING seq;
