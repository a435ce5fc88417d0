"""The tables of particular tools, as those tools write them."""

import numpy as np
import pytest

PLINK = (
    "FID IID PAT MAT SEX PHENOTYPE rs1_A rs2_C\n"
    "7 1001 0 0 1 1 0 2\n7 1007 0 0 2 -9.0 1 NA\n7 2003 1001 1007 1 2 2 0\n9 2950 0 0 2 2 1 1\n"
)
MAXQUANT = (
    "Protein IDs\tPeptide counts (all)\tScore\tIntensity\tIntensity C1\tIntensity C2\t"
    "LFQ intensity C1\tLFQ intensity C2\tReverse\tPotential contaminant\tid\n"
    "P1\t6;2\t3.5\t30\t10\t20\t11\t0\t\t\t0\n"
    "REV__P2\t1\t1.5\t3\t1\t2\t1\t2\t+\t\t1\n"
    "CON__P3\t1\t1.5\t3\t1\t2\t1\t2\t\t+\t2\n"
    "P4\t3\t2.5\t70\t30\t40\t31\t41\t\t\t3\n"
)
COUNTS = "gene,a,b\ng1,1,2\ng2,3,4\n"


def test_plink(read):
    data = read(PLINK, target="PHENOTYPE", group="FID", drop_unlabelled=True)
    assert data.X.to_dict("list") == {"rs1_A": [0, 2, 1], "rs2_C": [2, 0, 1]}
    assert data.y.to_dict() == {"1001": 1, "2003": 2, "2950": 2}
    assert list(data.groups) == ["7", "7", "9"]
    with pytest.raises(ValueError, match="the target is missing for the samples '1007'"):
        read(PLINK, target="PHENOTYPE")


def test_plinks_phenotype_is_no_feature_for_another_target(read):
    sheet = "id,arm\n2950,x\n1001,y\n1007,x\n2003,y\n"
    data = read(PLINK, sheet=sheet, target="arm", keep="SEX")
    assert list(data.X) == ["SEX", "rs1_A", "rs2_C"]
    assert "Samples share values of 'FID'" in data.describe()
    assert list(read(PLINK, features=["rs2_C", "SEX"]).X) == ["rs2_C", "SEX"]


@pytest.mark.parametrize(
    "text",
    [
        "label\tGroup\tnumOtus\tg1\tg2\n0.03\t41.1\t2\t1\t3\n0.03\t41.20\t2\t2\t4\n",
        "#mpa_v30\nclade_name\tNCBI_tax_id\t41.1\t41.20\ng1\t2\t1\t2\ng2\t2|1239\t3\t4\n",
        "# Constructed from biom file\n#OTU ID\t41.1\t41.20\ttaxonomy\ng1\t1\t2\tk\ng2\t3\t4\t7\n",
        "Hugo_Symbol\tEntrez_Gene_Id\t41.1\t41.20\ng1\t7157\t1\t2\ng2\t672\t3\t4\n",
        "ID\t41.1\t41.20\n#SampleID\tMetaphlan2_Analysis\tMetaphlan2_Analysis\ng1\t1\t2\ng2\t3\t4\n",
        "Composite.Element.REF\t41.1\t41.20\ng1\t1\t2\ng2\t3\t4\n",
    ],
    ids=["mothur", "MetaPhlAn", "QIIME 2", "cBioPortal", "MetaPhlAn 2", "proteins"],
)
def test_matrices(read, text):
    expected = {"g1": {"41.1": 1, "41.20": 2}, "g2": {"41.1": 3, "41.20": 4}}
    assert read(text).X.to_dict() == expected


@pytest.mark.parametrize("prefix", ["", "LFQ intensity "])
def test_maxquant(read, prefix):
    data = read(MAXQUANT, sheet=f"sample,arm\n{prefix}C2,x\n{prefix}C1,y\n", target="arm")
    assert (list(data.X), list(data.y)) == (["P1", "P4"], ["y", "x"])
    np.testing.assert_array_equal(data.X, [[11, 31], [np.nan, 41]])


def test_maxquant_without_lfq_and_with_the_users_missing_values(read):
    X = read(MAXQUANT.replace("LFQ intensity", "iBAQ")).X
    np.testing.assert_array_equal(X, [[10, 30], [20, 40]])
    assert read(MAXQUANT, missing=()).X["P1"].tolist() == [11, 0]


@pytest.mark.parametrize(
    "sheet",
    [
        "#SampleID\tarm\n#q2:types\tcategorical\na\tx\n#c\tx\nb\ty\n",
        "sample-id\tarm\n#q2:types\tcategorical\nb\ty\na\tx\n",
        "[Header],\nRunName,demo\n,\n[Data],\nSample_ID,arm\na,x\nb,y\n",
        "[Header]\nRunName,a\n[BCLConvert_Data]\nSample_ID,arm\na,x\nb,y\n\n[Cloud_Data]\nq,r,s\n",
    ],
)
def test_sample_sheets(read, sheet):
    assert read(COUNTS, sheet=sheet, target="arm").y.to_dict() == {"a": "x", "b": "y"}


@pytest.mark.parametrize("null", ["NA", "[Not Available]"])
def test_cbioportals_nulls_are_no_class(read, null):
    text = f"#Patient\tAge\tStatus\n#1\t1\t1\nPATIENT_ID\tAGE\tOS\np\t50\tx\nq\t60\t{null}\n"
    data = read(f"{text}r\t{null}\ty\n", target="OS", drop_unlabelled=True)
    assert data.y.to_dict() == {"p": "x", "r": "y"}
    np.testing.assert_array_equal(data.X["AGE"], [50, np.nan])


def test_stars_unassigned_reads_are_not_genes(read):
    assert list(read(f"{COUNTS}N_unmapped,9,9\nN_noFeature,8,8\n").X) == ["g1", "g2"]


@pytest.mark.parametrize(
    "header",
    [
        "Name\tLength\tEffectiveLength\tTPM\tNumReads",
        "gene_id\ttranscript_id(s)\tlength\teffective_length\texpected_count",
        "N_unmapped\t9\t9\t9\t9",
        "# gene-model: GENCODE v36\ngene_id\tgene_name\tgene_type\tunstranded\tstranded_first",
        "#mpa_v30\n#clade_name\tNCBI_tax_id\trelative_abundance\tadditional_species\tmore",
    ],
)
def test_one_samples_results_are_refused(read, header):
    with pytest.raises(ValueError, match="several measures of one sample"):
        read(f"{header}\ng\t1\t2\t3\t4\n")


def test_htseqs_first_gene_is_not_taken_for_a_header(read):
    counts = "A1BG\t12\t40\nA2M\t3\t4\n__no_feature\t9\t9\n__alignment_not_unique\t0\t0\n"
    with pytest.raises(ValueError, match=r"HTSeq.*no header"):
        read(counts)
    for corner in ("", "gene_id"):
        X = read(f"{corner}\t1\t2\n{counts}", orientation="samples-in-columns").X
        assert X.loc["2"].to_dict() == {"A1BG": 40, "A2M": 4}


def test_a_list_of_mutations_is_no_matrix(read):
    with pytest.raises(ValueError, match="lists mutations"):
        read(
            "Hugo_Symbol\tEntrez_Gene_Id\tStart_Position\tTumor_Sample_Barcode\nTP53\t7157\t5\ts\n"
        )


def test_minus_9_is_missing_in_plinks_phenotype_files(read):
    sheet = "#FID IID ill\n7 1001 1\n7 1007 2\n7 2003 -9\n9 2950 2\n"
    data = read(PLINK, sheet=sheet, target="ill", drop_unlabelled=True)
    assert data.y.to_dict() == {"1001": 1, "1007": 2, "2950": 2}


def test_the_names_of_aligned_files_match_the_samples(read):
    header = "gene,out/a_Aligned.sortedByCoord.out.bam,b.markdup.sorted.bam"
    assert list(read(f"{header}\ng,1,2\n", sheet="id,y\nb,v\na,u\n", target="y").y) == ["u", "v"]


def test_an_empty_section_of_an_illumina_sheet(read):
    with pytest.raises(ValueError, match=r"sheet\.csv has no data"):
        read(COUNTS, sheet="[Data]\n[Cloud_Data]\n", target="arm")
