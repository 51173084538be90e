CREATE TABLE public.behind (
    id integer,
    balance integer
);
CREATE TABLE public.current (
    id integer,
    balance integer
);
CREATE TABLE public.natstorm_commits (
    run text NOT NULL,
    task text NOT NULL,
    checkpoint bigint NOT NULL,
    done integer NOT NULL,
    refusal text,
    format smallint NOT NULL,
    updated timestamp with time zone NOT NULL
);
INSERT INTO public.behind VALUES
	(1, 10),
	(2, 20),
	(4, 50),
	(6, 60),
	(5, 70),
	(8, 150),
	(11, 260),
	(7, 120),
	(9, 150),
	(10, 220),
	(12, 270),
	(13, 350),
	(15, 420),
	(16, 510),
	(18, 600),
	(19, 700),
	(14, 400),
	(17, 570),
	(20, 770);
INSERT INTO public.current VALUES
	(1, 10),
	(2, 20),
	(4, 50),
	(6, 60),
	(5, 70),
	(8, 150),
	(11, 260),
	(7, 120),
	(9, 150),
	(10, 220),
	(12, 270),
	(13, 350),
	(15, 420),
	(16, 510),
	(18, 600),
	(19, 700),
	(14, 400),
	(17, 570),
	(20, 770),
	(21, 810),
	(22, 920),
	(24, 1050),
	(25, 1170),
	(27, 1320),
	(28, 1450),
	(30, 1620),
	(31, 1760),
	(23, 1000),
	(26, 1260),
	(29, 1550),
	(33, 1950),
	(34, 2100),
	(36, 2310),
	(37, 2470),
	(39, 2700),
	(40, 2870),
	(32, 1870),
	(35, 2220),
	(38, 2600);
INSERT INTO public.natstorm_commits VALUES
	('ohmd6qqdkztt2zw1', 'behind/0', 2, 19, NULL, 1, '2026-12-31 13:59:39.270743+00'),
	('ohmd6qqdkztt2zw1', 'current/0', 3, 20, NULL, 1, '2026-12-31 13:59:40.258779+00');
ALTER TABLE ONLY public.natstorm_commits
    ADD CONSTRAINT natstorm_commits_pkey PRIMARY KEY (run, task);
