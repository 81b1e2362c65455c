-- Runs once, when PostgreSQL's volume is first made. The owner migrates; servers and workers own nothing.
\getenv owner_password OWNER_PASSWORD
\getenv runtime_password RUNTIME_PASSWORD
CREATE ROLE foreseal_owner LOGIN PASSWORD :'owner_password';
CREATE ROLE foreseal LOGIN PASSWORD :'runtime_password';
CREATE DATABASE foreseal OWNER foreseal_owner;
