from command import table_of


def test_the_cluster_table(shell):
    table = table_of("van,t,x", "007,5,1", "007,6,2", "007,7,6", "7,5,1", " 7 ,9,2", "007,99,1", "007,x,1")
    result = shell(
        "cluster --by van --time t --time-eps 4 --eps 9 -m 2 --on-invalid skip -o /dev/null --cluster-table -", table
    )
    assert result.out.decode().splitlines() == [
        "cluster,van,size,core,representative_row,radius,center_x,min_x,max_x,start,end,duration",
        "0,007,3,3,2,3,3,1,6,5,7,2",
        "1,7,2,2,4,0.5,1.5,1,2,5,9,4",
    ]
