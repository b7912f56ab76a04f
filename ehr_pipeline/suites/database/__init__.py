"""A suite on any database: a user's own, or EHRSQL's. Its gold comes from SQL, and it reads no tier of patients."""
