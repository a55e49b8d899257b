SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.berth_schema (
    version integer NOT NULL
);
CREATE TABLE public.cards (
    id bigint NOT NULL,
    uuid text NOT NULL COLLATE pg_catalog."C",
    host text NOT NULL COLLATE pg_catalog."C",
    gpu_index bigint NOT NULL,
    minor bigint NOT NULL,
    pci text NOT NULL COLLATE pg_catalog."C",
    model text NOT NULL COLLATE pg_catalog."C",
    memory bigint NOT NULL,
    simulated integer NOT NULL,
    slurm_index bigint NOT NULL,
    make integer NOT NULL,
    parent text NOT NULL COLLATE pg_catalog."C"
);
ALTER TABLE public.cards ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.cards_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.faults (
    moment bigint NOT NULL,
    host text NOT NULL COLLATE pg_catalog."C",
    pci text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    code bigint NOT NULL,
    since bigint NOT NULL,
    uuid text NOT NULL COLLATE pg_catalog."C",
    cause integer NOT NULL,
    detail text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.records (
    id bigint NOT NULL,
    job text NOT NULL COLLATE pg_catalog."C",
    engine text NOT NULL COLLATE pg_catalog."C",
    cluster text NOT NULL COLLATE pg_catalog."C",
    attempt bigint NOT NULL,
    moment bigint NOT NULL,
    host text NOT NULL COLLATE pg_catalog."C",
    alias text NOT NULL COLLATE pg_catalog."C",
    "user" text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C",
    exit_code integer,
    signal integer,
    reason text NOT NULL COLLATE pg_catalog."C",
    note text NOT NULL COLLATE pg_catalog."C",
    submitted bigint,
    started bigint,
    ended bigint,
    isolation text NOT NULL COLLATE pg_catalog."C",
    completeness integer NOT NULL,
    utilisation bigint,
    peak_memory bigint,
    joules bigint,
    revision integer DEFAULT 0 NOT NULL,
    partition text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    account text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C"
);
ALTER TABLE public.records ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.records_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.uses (
    record bigint NOT NULL,
    place integer NOT NULL,
    card bigint NOT NULL,
    moment bigint NOT NULL
);
COPY public.berth_schema (version) FROM stdin;
1
\.
COPY public.cards (id, uuid, host, gpu_index, minor, pci, model, memory, simulated, slurm_index, make, parent) FROM stdin;
1	GPU-8671644c-6beb-4a0b-c262-91ebc14b7227	box	0	3	0000:91:00.0	NVIDIA A100-SXM4-40GB	42949672960	0	-1	0	
2	GPU-4595d621-3c22-2c70-787d-9554173856f1	box	1	2	0000:a1:00.0	NVIDIA A100-SXM4-40GB	42949672960	0	-1	0	
3	GPU-9e3779b1-0000-4000-8000-000000000000	n0	0	-1	0000:01:00.0	A100	-1	0	-1	0	
4	GPU-3c6ef362-0000-4000-8000-000000000001	n0	1	-1	0000:02:00.0	A100	-1	0	-1	0	
\.
COPY public.faults (moment, host, pci, kind, code, since, uuid, cause, detail) FROM stdin;
1772400800	n0	0000:01:00.0	xid	48	1772400800	GPU-9e3779b1-0000-4000-8000-000000000000	3	
1798724321	box	0000:c1:00.0	xid	79	1798724321	GPU-bc9e01c5-3905-f1f9-163f-92c754277b86	3	GPU has fallen off the bus.
\.
COPY public.records (id, job, engine, cluster, attempt, moment, host, alias, "user", name, state, exit_code, signal, reason, note, submitted, started, ended, isolation, completeness, utilisation, peak_memory, joules, revision, partition, account) FROM stdin;
1	1	local	queue-e5c23d2c	0	1798724320	box		alice	sleep	COMPLETED	0	\N			1798724320	1798724320	1798724321	cgroup2	15	\N	\N	\N	0		
2	2	local	queue-e5c23d2c	0	1798724321	box		alice	sh	FAILED	3	\N			1798724321	1798724321	1798724321	cgroup2	15	\N	\N	\N	0		
3	9	local	queue-e5c23d2c	0	1798724321	box		alice	ends	FAILED	7	\N			1798724321	1798724321	1798724321	cgroup2	15	\N	\N	\N	0		
4	9	slurm		0	1772400700	n0	7_2	alice	train	FAILED	\N	\N			\N	1772400700	1772401300		15	80	943718400	5000	0	gpu	physics
5	10	local	queue-e5c23d2c	0	1798724321	box		alice	lost	RUNNING	\N	\N			1798724321	1798724321	\N	cgroup2	3	\N	\N	\N	0		
6	3_2	local	queue-e5c23d2c	0	1798724321	box		alice	café 1	CANCELLED	\N	\N	cancelled by alice		1798724321	\N	1798724321		15	\N	\N	\N	0		
\.
COPY public.uses (record, place, card, moment) FROM stdin;
1	0	1	1798724320
1	1	2	1798724320
2	0	1	1798724321
3	0	1	1798724321
4	0	3	1772400700
4	1	4	1772400700
5	0	2	1798724321
\.
SELECT pg_catalog.setval('public.cards_id_seq', 4, true);
SELECT pg_catalog.setval('public.records_id_seq', 6, true);
ALTER TABLE ONLY public.cards
    ADD CONSTRAINT cards_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.cards
    ADD CONSTRAINT cards_uuid_host_gpu_index_minor_pci_model_memory_simulated__key UNIQUE (uuid, host, gpu_index, minor, pci, model, memory, simulated, slurm_index, make, parent);
ALTER TABLE ONLY public.faults
    ADD CONSTRAINT faults_pkey PRIMARY KEY (moment, host, pci, kind, code);
ALTER TABLE ONLY public.records
    ADD CONSTRAINT records_job_engine_cluster_attempt_moment_host_key UNIQUE (job, engine, cluster, attempt, moment, host);
ALTER TABLE ONLY public.records
    ADD CONSTRAINT records_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.uses
    ADD CONSTRAINT uses_pkey PRIMARY KEY (record, place);
CREATE INDEX records_by_alias ON public.records USING btree (alias) WHERE (alias <> ''::text);
CREATE INDEX records_by_time ON public.records USING btree (moment, id);
CREATE INDEX records_by_user ON public.records USING btree ("user", moment, id);
CREATE INDEX records_incomplete ON public.records USING btree (host, moment) WHERE (completeness < 14);
CREATE INDEX records_running ON public.records USING btree (cluster) WHERE (state = 'RUNNING'::text);
CREATE INDEX uses_by_card ON public.uses USING btree (card, moment, record);
ALTER TABLE ONLY public.uses
    ADD CONSTRAINT uses_record_fkey FOREIGN KEY (record) REFERENCES public.records(id) ON DELETE CASCADE;
