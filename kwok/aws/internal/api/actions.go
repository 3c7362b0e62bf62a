package api

// action is one operation of a service. It is run with the world's lock held.
type action struct {
	serve func(*world, *request) ([]byte, *fault)
	// parameters are all that its form may have, without list indexes. Each stands for those below it too.
	// In the JSON protocols, the type of the input says as much.
	parameters []string
}

func described(parameters ...string) []string {
	return append(parameters, "Filter", "MaxResults", "NextToken")
}

// actions has all that the simulator implements, by [aws.Call.Name].
var actions = map[string]action{
	"ec2:DescribeInstanceTypes":         {(*world).describeInstanceTypes, described("InstanceType")},
	"ec2:DescribeInstanceTypeOfferings": {(*world).describeOfferings, described("LocationType")},
	"ec2:DescribeSpotPriceHistory":      {(*world).describeSpotPrices, described("InstanceType", "ProductDescription", "StartTime")},
	"ec2:DescribeSubnets":               {(*world).describeSubnets, described("SubnetId")},
	"ec2:DescribeSecurityGroups":        {(*world).describeSecurityGroups, described("GroupId")},
	"ec2:DescribeImages":                {(*world).describeImages, described("ImageId", "Owner", "IncludeDeprecated")},
	"ec2:DescribeCapacityReservations":  {(*world).describeReservations, described("CapacityReservationId")},
	"ec2:DescribePlacementGroups":       {(*world).describePlacementGroups, []string{"GroupId", "GroupName", "Filter"}},
	"ec2:DescribeLaunchTemplates":       {(*world).describeTemplates, described("LaunchTemplateName")},
	"ec2:CreateLaunchTemplate":          {(*world).createTemplate, templateParameters},
	"ec2:DeleteLaunchTemplate":          {(*world).deleteTemplate, []string{"LaunchTemplateId", "LaunchTemplateName"}},
	"ec2:CreateFleet":                   {(*world).createFleet, fleetParameters},
	"ec2:RunInstances":                  {(*world).runInstances, nil},
	"ec2:DescribeInstances":             {(*world).describeInstances, described("InstanceId")},
	"ec2:DescribeInstanceStatus":        {(*world).describeStatus, described("InstanceId")},
	"ec2:TerminateInstances":            {(*world).terminateInstances, []string{"InstanceId"}},
	"ec2:CreateTags":                    {(*world).createTags, []string{"ResourceId", "Tag"}},

	"iam:CreateInstanceProfile":         {(*world).createProfile, []string{"InstanceProfileName", "Path", "Tags"}},
	"iam:TagInstanceProfile":            {(*world).tagProfile, []string{"InstanceProfileName", "Tags"}},
	"iam:GetInstanceProfile":            {(*world).getProfile, []string{"InstanceProfileName"}},
	"iam:DeleteInstanceProfile":         {(*world).deleteProfile, []string{"InstanceProfileName"}},
	"iam:ListInstanceProfiles":          {(*world).listProfiles, []string{"PathPrefix", "Marker", "MaxItems"}},
	"iam:AddRoleToInstanceProfile":      {(*world).addRole, []string{"InstanceProfileName", "RoleName"}},
	"iam:RemoveRoleFromInstanceProfile": {(*world).removeRole, []string{"InstanceProfileName", "RoleName"}},

	"arc-zonal-shift:GetManagedResource": {serve: (*world).getManagedResource},

	"eks:DescribeCluster": {serve: (*world).describeCluster},
	"ssm:GetParameter":    {serve: withJSON((*world).getParameter)},
	"pricing:GetProducts": {serve: withJSON((*world).getProducts)},
	"sqs:GetQueueUrl":     {serve: withJSON((*world).getQueueURL)},
	"sqs:ReceiveMessage":  {serve: withJSON((*world).receiveMessage)},
	"sqs:DeleteMessage":   {serve: withJSON((*world).deleteMessage)},
}
