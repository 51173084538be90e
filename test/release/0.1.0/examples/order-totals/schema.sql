create table customers (id text primary key, region text not null);
insert into customers values ('ada', 'north'), ('bob', 'south'), ('cy', 'north');

create table minute_totals (
  minute timestamptz,
  region text,
  orders integer not null,
  cents bigint not null,
  primary key (minute, region)
);
