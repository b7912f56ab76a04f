-- Invented patients, few enough to check every answer by eye.
CREATE TABLE patients (id INTEGER PRIMARY KEY, name TEXT, born DATE);
INSERT INTO patients VALUES (1, 'Patient A', '1950-03-01'), (2, 'Patient B', '1984-11-20'), (3, 'Patient C', '2001-07-09');

CREATE TABLE stays (id INTEGER PRIMARY KEY, patient INTEGER REFERENCES patients (id), ward TEXT, admitted DATE, los INTEGER);
INSERT INTO stays VALUES
    (10, 1, 'Cardiology', '2024-01-05', 4),
    (11, 1, 'Cardiology', '2024-06-20', 9),
    (12, 2, 'Surgery', '2024-06-25', 2);

CREATE TABLE doses (stay INTEGER, drug TEXT, mg REAL);
INSERT INTO doses VALUES (10, 'warfarin', 5), (11, 'warfarin', 2.5), (11, 'furosemide', 40), (12, 'cefazolin', 2000);
