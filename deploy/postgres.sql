-- Two owners, so that an asset with the warehouse's password cannot touch the run store.
\getenv store_password STORE_PASSWORD
\getenv warehouse_password WAREHOUSE_PASSWORD
CREATE ROLE ursid LOGIN PASSWORD :'store_password';
CREATE ROLE warehouse LOGIN PASSWORD :'warehouse_password';
CREATE DATABASE ursid OWNER ursid;
CREATE DATABASE warehouse OWNER warehouse;
REVOKE ALL ON DATABASE ursid, warehouse FROM PUBLIC;
