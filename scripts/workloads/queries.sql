-- Set @rows first.
CREATE TABLE item(id INTEGER PRIMARY KEY, bucket INTEGER, name TEXT, price REAL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < @rows)
INSERT INTO item SELECT i, i * 7919 % 1000, printf('item %x', i * 2654435761 % 1000003), i * 31 % 997 / 7.0 FROM n;
CREATE INDEX by_name ON item(name);
SELECT bucket, count(*), round(avg(price), 3) FROM item GROUP BY bucket ORDER BY 3 DESC, 1 LIMIT 3;
SELECT count(*) FROM item a JOIN item b ON a.name = b.name WHERE a.name LIKE '%a%';
