"""Tables whose columns have names of their own, or none: told apart by their cells, or refused."""

import pytest

from downscale.errors import InputError
from downscale.readers.observations import read_observations, read_stations
from tests.readers.observations.views import cells, dropped, positions, series

T1, T2 = "2024-07-01T01", "2024-07-01T02"
SITES = "station,lat,lon\nNord,46,13\nSud,45,13\n"


@pytest.mark.parametrize(
    "header",
    [
        "Station;Datum;Komponente;Wert;Einheit",
        "Stazione;Data;Inquinante;Valore;Unità di misura",
        "Estación;Fecha;Contaminante;Valor;Unidad",
        "waar;time;formula;value;eenheid",
    ],
)
def test_pollutants_units_and_stations_under_any_heading(read, header):
    rows = f"{header}\nNord;{T1};NO2;5;ppb\nNord;{T1};O3;40;ppb\nSud;{T1};O3;50;ppb\n"
    found = read(rows, variable="o3", stations=SITES)
    assert (cells(found), found.units) == ({("Nord", T1): 40, ("Sud", T1): 50}, "ppb")


def test_another_pollutant_is_not_taken_for_the_wanted_one(read):
    with pytest.raises(InputError, match="no o3 among no2"):
        read(f"station,time,gas,value\nA,{T1},NO2,5\n", variable="o3")


@pytest.mark.parametrize("word", ["NO", "CO", "no", "44201"])
def test_a_country_or_a_code_is_not_taken_for_a_pollutant(read, word):
    assert series(read(f"station,time,where,value\nA,{T1},{word},5\n", variable="no2")) == {T1: 5}


def test_quantities_that_nothing_tells_apart_are_not_averaged(read):
    rows = "".join(f"A,2024-07-01T{hour:02},{code},{code + hour}\n" for code in (7, 8) for hour in range(12))
    with pytest.raises(InputError, match=r"A has several values for each time.*'parameter'"):
        read("station,time,what,value\n" + rows, variable="o3")
    assert series(read("station,time,instrument,value\n" + rows, variable="o3"))[T1] == 8.5


def test_french_headings(read):
    found = read(
        "Date de fin;Date de début;code site;nom site;Polluant;valeur;valeur brute;unité de mesure;validité\n"
        "2024/07/01 02:00:00;2024/07/01 01:00:00;FR01;Gare;O3;40.1;40.12;µg-m3;1\n"
        "2024/07/01 02:00:00;2024/07/01 01:00:00;FR01;Gare;NO2;5.1;5.12;µg-m3;1\n"
        "2024/07/01 03:00:00;2024/07/01 02:00:00;FR01;Gare;O3;90.1;90.12;µg-m3;-1\n",
        variable="o3",
    )
    assert (cells(found), found.units) == ({("FR01", T1): 40.1}, "ug m-3")
    assert dropped(found) == {"flagged_invalid": 1}


def test_german_headings_and_clocks_in_apostrophes(read):
    found = read(
        "Stationscode;Stationsname;Schadstoff;Datum;Uhrzeit;Messwert;Einheit\n"
        "DE01;Ost;Ozon (O₃);01.07.2024;'02:00';40;µg/m³\nDE01;Ost;Ozon (O₃);01.07.2024;'24:00';50;µg/m³\n"
    )
    assert cells(found) == {("DE01", T1): 40, ("DE01", "2024-07-01T23"): 50}


def test_a_station_table_with_its_code_in_the_second_column(write):
    table = write("Nome;Codice;Latitudine;Longitudine\nUdine;CAI;46,1;13,2\n")
    assert positions(read_stations(table)) == {"CAI": (46.1, 13.2)}


@pytest.mark.parametrize("name", ["{}.csv", "o3_{}_2024.csv", "2024-07 {}.txt"])
def test_a_file_for_each_station_is_known_by_its_name(write, name):
    paths = [write(f"time,o3\n{T1},{len(site)}\n", name.format(site)) for site in ("Nord", "Sud")]
    found = read_observations(paths, stations=write(SITES + "7,44,13\n2024,43,13\n", "sites.csv"))
    assert cells(found) == {("Nord", T1): 4, ("Sud", T1): 3}
    assert positions(found.stations) == {"Nord": (46, 13), "Sud": (45, 13)}
    with pytest.raises(InputError, match="times come more than once"):
        read_observations(paths, stations=write("station,lat,lon\nNord,46,13\n", "one.csv"))


@pytest.mark.parametrize("rounded", ["8.40011E+11", "8,4001E+11"])
def test_ids_that_a_spreadsheet_has_rounded_are_refused(read, write, rounded):
    with pytest.raises(InputError, match=r"line 2: the station ID .* has lost digits"):
        read(f"station;time;o3\n{rounded};{T1};40\n{rounded};{T1};50\n")
    with pytest.raises(InputError, match="has lost digits"):
        read_stations(write(f"station;lat;lon\n{rounded};46;13\n"))


def test_a_file_cut_within_its_first_line_is_an_empty_one(read, caplog):
    line = "07/01/24|01:00|240030010|Park|-5|OZONE|PPB|55|MDE\n"
    for length in range(1, line.index("MDE")):
        caplog.clear()
        assert series(read(line, line.replace("01:00", "02:00")[:length])) == {T1: 55}
        assert "obs1.csv" in caplog.text


def test_unwritten_bytes_after_the_last_line_are_named(read, caplog):
    assert series(read(f"time,o3\n{T1},40\n{T2},41\n" + "\0" * 99)) == {T1: 40, T2: 41}
    assert "obs.csv: it ends in unwritten bytes" in caplog.text


def test_fine_particles_are_not_the_end_of_an_interval(read):
    found = read("date,fine\n2024-07-01,12\n2024-07-02,13\n", column="fine", variable="pm25")
    assert series(found) == {"2024-07-01T00": 12, "2024-07-02T00": 13}
